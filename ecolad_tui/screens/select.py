"""Select: the answer in a sentence, and every configuration with its verdict."""

import textwrap
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from ecolad_tui.background import THINKING, warn
from ecolad_tui.dialogs.asking import Reader
from ecolad_tui.look import MUTED, key, lines, plain
from ecolad_tui.screens import select_sheets
from ecolad_tui.screens.columns import projection_note
from ecolad_tui.screens.select_detail import Detail
from ecolad_tui.screens.view import Search, View
from ecolad_tui.sheet import Sheet
from ecolad_tui.situation import Situation
from ecolad_tui.widgets.table import Table
from engine import text
from engine.measure.alarms import carries_over
from engine.selection import missing
from engine.selection.verdicts import Row
from store.errors import UserError

_ANSWER_LINES = 10
"""What the stylesheet gives the answer on a large terminal."""


class SelectView(View):
    HELP = (
        "Feasibility comes first. A configuration is ✔ feasible if it scores τ windows a second and the p99 "
        "time of one sample is within 1/τ. It is ◐ batch-only if just the throughput holds, ✘ too-slow if "
        "that fails too, ⊘ over-limit if it breaks another limit, and ◌ incomplete until it has run on "
        "every entity. Among the feasible ones the best quality wins.\n\n"
        "Lift is AUC-PR over chance, and ± the spread over seeds. Caught, false and detect are what an alarm "
        "threshold from held-out training rows does on the test part. Headroom is how many times slower the "
        "hardware could be. Speeds are those of the worst entity, and ~ marks a projection for an ECU.\n\n"
        "Per detector, coverage is the share of entities with a feasible configuration. Achievable AUC-PR "
        "picks each entity's best with hindsight, so it is an upper bound."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "expand", "Show or hide the details of the row", "details"),
        key("e", "export_model", "Export the highlighted model for the ECU", "export"),
        key("w", "why", "Read the whole answer"),
        key("c", "compare", "Pin this row, to compare the others with it", "compare", extra=True),
        key("slash", "search", "Filter the rows", "filter", extra=True),
        key("right", "turn(1)", "Next page of details"),
        key("left", "turn(-1)", "Previous page of details"),
        key("n", "next_entity", "Show the next entity's scores"),
        key("escape", "reset", "Clear the filter and the pin"),
    ]

    def compose(self) -> ComposeResult:
        self.table, self.detail = Table(id="configurations"), Detail()
        self.search = Search("detector, verdict or reason", self.table)
        self._answer, self._detectors = Static(), Table("Per detector at τ", id="detectors")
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
        sheet, words = select_sheets.configurations(self.situation), self.search.field.value
        if words:
            situation = self.situation
            THINKING.submit(self, lambda: (situation, words, sheet.matching(words)), self._take)
        else:
            self._take((self.situation, words, sheet))

    def _take(self, found: tuple[Situation, str, Sheet[Row]]) -> None:
        situation, words, sheet = found
        if words != self.search.field.value:
            return
        self.shown, answer = situation, situation.answer
        title = f"{len(answer.accepted):,} of {text.count(len(answer.rows), 'configuration')} feasible"
        self.table.border_title = plain(title + projection_note(answer.question))
        self.table.show(sheet)
        self._detectors.show(select_sheets.detectors(situation))
        self._say()

    def _say(self) -> None:
        answer, pane = self.situation.answer, self.query_one("#answer")
        pane.border_title = "Answer"
        pane.set_class(answer.recommendation is not None, "found")
        whole = self.screen.has_class("tall")
        most = None if whole else 0 if self.has_class("expanded") else 2
        content = _answer(self.situation, most, (pane.size.width or self.app.size.width - 4) - 1)
        height = content.plain.count("\n") + 1
        pane.border_subtitle = "" if whole and height <= _ANSWER_LINES else _caveats(self.situation)
        self._answer.update(content, layout=height != self._answer.size.height)

    @on(Table.Highlighted, "#configurations")
    def _highlight(self) -> None:
        row = self.table.row
        self.table.border_subtitle = plain(row.reason if row and not row.accepted else "")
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
        names = [entity.name for entity in self.shown.answer.grid.entities]
        self.detail.entity = names[(names.index(self.detail.entity) + 1) % len(names)]
        self._highlight()

    def action_why(self) -> None:
        asked = plain(self.situation.answer.question.describe() + "\n", MUTED)
        self.app.push_screen(
            Reader("Answer", lines(asked, _answer(self.situation, None, min(84, self.size.width - 6))))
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
        from ecolad_tui import launching

        if row := self.table.row:
            try:
                launching.export(self.bench, self.shown.opened.run_of(row.config, self.detail.entity))
            except UserError as error:
                warn(self, error)


def _answer(situation: Situation, most_details: int | None, width: int) -> Content:
    answer = situation.answer
    sign, colour = ("✔", "$success") if answer.recommendation else ("○", "$warning")
    if answer.closest:
        sign, colour = "✘", "$error"
    return lines(
        _hanging(sign, situation.headline, width).stylize(f"bold {colour}"),
        *(_hanging("·", line, width) for line in situation.details[:most_details]),
    )


def _hanging(bullet: str, sentence: str, width: int) -> Content:
    return plain(textwrap.fill(sentence, max(20, width), initial_indent=f"{bullet} ", subsequent_indent="  "))


def _caveats(situation: Situation) -> Content:
    """What must not be lost when only the start of the answer fits."""
    answer, caveats = situation.answer, []
    share = answer.recommendation and answer.recommendation.worst_flagged_share
    if share and not carries_over(answer.question.alarm_rate, share):
        caveats.append("threshold does not carry over")
    if count := missing.count(answer.missing):
        caveats.append(f"{count:,} missing")
    return Content.assemble(*(plain(f"{caveat} · ", "$warning") for caveat in caveats), "w whole answer")
