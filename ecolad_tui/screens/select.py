"""Select: the answer in a sentence, and every configuration with its verdict."""

import textwrap
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from ecolad_tui.background import COMPUTE, warn
from ecolad_tui.dialogs.basic import Reader
from ecolad_tui.fields import in_fields
from ecolad_tui.messages import CheckWanted, ExportWanted
from ecolad_tui.screens import select_tables
from ecolad_tui.screens.select_detail import Detail
from ecolad_tui.screens.view import FilterLine, View
from ecolad_tui.state import AppState
from ecolad_tui.theme import MUTED, key, lines, plain
from ecolad_tui.widgets.table import TableView
from engine import text
from engine.display import tables, wording
from engine.display.summary import summary
from engine.display.table import Table
from engine.measure.evidence import Readiness
from engine.selection.candidate import Candidate
from store.errors import UserError

_COLOURS = {Readiness.READY: "$success", Readiness.UNPROVEN: "$warning", Readiness.NOT_READY: "$error"}
_ANSWER_LINES = 10
"""What the stylesheet gives the answer on a large terminal."""


class SelectView(View):
    HELP = (
        "On a microcontroller, a configuration is ✔ feasible if its C fits the flash, the RAM and the "
        "share of time. Load is the share of the core that it takes at τ; ~ marks that cycles are "
        "estimated.\n\n"
        "On a host, a configuration is ✔ feasible if it scores τ windows a second and the p99 time of one "
        "sample is within 1/τ. It is ◐ batch-only if just the throughput holds, ✘ too-slow if that fails "
        "too, ⊘ over-limit if it breaks another limit, and ◌ incomplete until it has run on every entity. "
        "Among the feasible ones the best quality wins.\n\n"
        "It is ✔ ready if its false alarms stay within the budget on whole recordings that it never saw, "
        "for long enough to show it; ✘ not-ready if they are over it beyond chance, or it catches under a "
        "fifth of the faults; and otherwise ○ unproven. Press 7 for its alarms one by one.\n\n"
        "Caught, false and detect are what the threshold and debounce from the validation part do on the "
        "test part, and at most is the 95% upper bound on the false alarms. Lift is AUC-PR over chance, "
        "and ± the spread over seeds. Headroom is how many times slower the hardware could be. Speeds are "
        "those of the worst entity, ~ marks a projection for an ECU, and ? a disturbed timing.\n\n"
        "Per detector, coverage is the share of entities with a feasible configuration. Achievable AUC-PR "
        "picks each entity's best with hindsight, so it is an upper bound."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "expand", "Show or hide the details of the row", "details"),
        key("e", "export_model", "Export the highlighted model for the ECU", "export"),
        key("v", "check_model", "Check the highlighted model on other drives", "check", extra=True),
        key("w", "why", "Read the whole answer"),
        key("c", "compare", "Pin this row, to compare the others with it", "compare", extra=True),
        key("slash", "search", "Filter the rows", "filter", extra=True),
        key("right", "turn(1)", "Next page of details"),
        key("left", "turn(-1)", "Previous page of details"),
        key("n", "next_entity", "Show the next entity's scores"),
        key("escape", "reset", "Clear the filter and the pin"),
    ]

    def compose(self) -> ComposeResult:
        self.table, self.detail = TableView(id="configurations"), Detail()
        self.search = FilterLine("detector, verdict or reason", self.table)
        self._answer, self._detectors = Static(), TableView("Per detector at τ", id="detectors")
        with Horizontal(id="top"):
            with VerticalScroll(id="answer", classes="pane", can_focus=False):
                yield self._answer
            yield self._detectors
        yield self.search
        yield self.table
        yield self.detail

    def on_resize(self) -> None:
        self._say()

    def on_input_changed(self, _: Input.Changed) -> None:
        self.reload()

    def reload(self) -> None:
        content, words = select_tables.configurations(self.state), self.search.field.value
        if words:
            state = self.state
            COMPUTE.submit(self, lambda: (state, words, content.matching(words)), self._take)
        else:
            self._take((self.state, words, content))

    def _take(self, found: tuple[AppState, str, Table[Candidate]]) -> None:
        state, words, content = found
        if words != self.search.field.value:
            return
        self.shown, answer = state, state.answer
        title = f"{len(answer.accepted):,} of {text.count(len(answer.configs), 'configuration')} feasible"
        self.table.border_title = plain(title + tables.projection_note(answer.question))
        self.table.show(content)
        self._detectors.show(select_tables.detectors(state))
        self._say()

    def _say(self) -> None:
        answer, pane = self.state.answer, self.query_one("#answer")
        pane.border_title = "Answer"
        for readiness in Readiness:
            pane.set_class(answer.readiness is readiness, readiness)
        whole = self.screen.has_class("tall")
        most = None if whole else 0 if self.has_class("expanded") else 3 if answer.recommendation else 2
        content = _answer(self.state, most, (pane.size.width or self.app.size.width - 4) - 1)
        height = content.plain.count("\n") + 1
        pane.border_subtitle = "" if whole and height <= _ANSWER_LINES else _caveats(self.state)
        self._answer.update(content, layout=height != self._answer.size.height)

    @on(TableView.Highlighted, "#configurations")
    def _highlight(self) -> None:
        row = self.table.row
        self.table.border_subtitle = plain(row.reason if row and not row.accepted else "")
        self.shared.highlighted = row.config if row else None
        self.detail.show(self.shown, row)

    def action_expand(self, expanded: bool | None = None) -> None:
        self.set_class(not self.has_class("expanded") if expanded is None else expanded, "expanded")
        self._say()

    def action_turn(self, step: int) -> None:
        if self.detail.size:
            self.detail.turn(step)
        else:
            self.action_expand(True)

    def action_next_entity(self) -> None:
        names = [entity.name for entity in self.shown.answer.matrix.entities]
        self.detail.entity = names[(names.index(self.detail.entity) + 1) % len(names)]
        self._highlight()

    def action_why(self) -> None:
        asked = plain(self.state.answer.question.describe() + "\n", MUTED)
        self.app.push_screen(
            Reader("Answer", lines(asked, _answer(self.state, None, min(84, self.size.width - 6))))
        )

    def action_search(self) -> None:
        self.search.begin()

    def action_compare(self) -> None:
        if row := self.table.row:
            self.detail.pinned = None if self.detail.pinned == row.config else row.config
            self.table.marked = {self.detail.pinned}
            if not self.detail.size:
                self.action_expand(True)
            self.detail.action_page("Figures")
            self.table.action_step(1 if self.detail.pinned else 0)

    def action_reset(self) -> None:
        self.detail.pinned, self.table.marked = None, set()
        self.action_expand(False)
        self.search.action_clear()
        self.table.action_step(0)

    def action_export_model(self) -> None:
        self._post_run(ExportWanted)

    def action_check_model(self) -> None:
        self._post_run(CheckWanted)

    def _post_run(self, wanted: type[ExportWanted | CheckWanted]) -> None:
        if row := self.table.row:
            try:
                self.post_message(wanted(self.shown.run_of(row.config, self.detail.entity)))
            except UserError as error:
                warn(self, error)


def _answer(state: AppState, most_details: int | None, width: int) -> Content:
    readiness, (headline, *details) = state.answer.readiness, map(in_fields, state.answer.answer)
    if brief := summary(state.answer):
        # What says the same at more length comes last.
        question, best = state.answer.question, state.answer.recommendation
        fit = [in_fields(wording.fit_on_target(question, best))] if best and question.target else []
        new = [line for line in details[1:] if line not in fit]
        details, headline = [*brief[1:], *new, *details[:1], *fit, headline], brief.verdict
    return lines(
        _hanging(tables.sign(readiness), headline, width).stylize(f"bold {_COLOURS[readiness]}"),
        *(_hanging("·", line, width) for line in details[:most_details]),
    )


def _hanging(bullet: str, sentence: str, width: int) -> Content:
    return plain(textwrap.fill(sentence, max(20, width), initial_indent=f"{bullet} ", subsequent_indent="  "))


def _caveats(state: AppState) -> Content:
    """What must not be lost when only the start of the answer fits."""
    answer, caveats = state.answer, []
    if answer.recommendation and not wording.carries_over(answer.question, answer.recommendation.alarms):
        caveats.append("threshold does not carry over")
    if count := answer.missing:
        caveats.append(f"{count:,} missing")
    return Content.assemble(*(plain(f"{caveat} · ", "$warning") for caveat in caveats), "w whole answer")
