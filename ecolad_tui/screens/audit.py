"""Audit: every decision that was logged, and the whole trail of one run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from ecolad_tui.background import FILES
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.screens.view import PAGE, FilterLine, View, page_caption, turned
from ecolad_tui.state import AppState
from ecolad_tui.theme import MUTED, key, lines, plain
from ecolad_tui.widgets.table import TableView
from engine.display.table import Table
from engine.display.tables import AUDIT, signed
from engine.ladder.cells import Cell
from engine.results.commands import command_for_cell
from engine.results.runs import changes_of
from store import reader
from store.errors import StoreError, UserError
from store.records import AuditEvent, Change

_EVENTS = (
    "failed", "skipped", "ok", "renewed", "scaling", "repair", "threads", "versions", "timing",
    "target", "trial", "search", "read", "data", "superseded", "forgotten",
)  # fmt: skip


class AuditView(View):
    HELP = (
        "The log of this dataset, the newest first: what was read and left out, and for each run how its "
        "parameters were scaled and repaired, the threads asked for and seen, the versions, and the outcome. "
        "Events are only ever added.\n\n"
        "The other pane has the whole trail of the highlighted event's run, and a command that reproduces it."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "search", "Search the log", "search"),
        key("f", "kind", "Show one kind of event", "kind"),
        key("c", "copy_command", "Copy the command that reproduces the run", "copy command"),
        key("enter", "expand", "Give the trail more or less room"),
        key("escape", "reset", "Clear the search and the kind"),
        key("full_stop", "turn(1)", "Next page"),
        key("comma", "turn(-1)", "Previous page"),
    ]
    _kind, _command, _offset, _total = "", "", 0, 0
    _wanted: object = None

    def compose(self) -> ComposeResult:
        self.table, self.trail = TableView(id="events"), Static()
        self.search = FilterLine("a run id, or any text", self.table)
        yield self.search
        yield Container(self.table, VerticalScroll(self.trail, id="trail", classes="pane"), classes="split")

    def on_input_changed(self) -> None:
        self._filter(self._kind)

    def _filter(self, kind: str | None) -> None:
        if kind is not None:
            self._kind, self._offset = kind, 0
            self.reload()

    def reload(self) -> None:
        results, kind, words = self.state.results, self._kind, self.search.field.value.strip()
        offset, basis = self._offset, self.state.basis(projected=False)
        if (wanted := (results, basis["dataset"], kind, words, offset)) == self._wanted:
            return
        self._wanted = wanted
        find = partial(reader.audit, results.file, dataset=basis["dataset"], event=kind, search=words)
        del basis["host"]

        def job() -> tuple[Table[AuditEvent], str, int]:
            page = find(limit=PAGE, offset=offset)
            caption = page_caption(offset, len(page.events), page.total)
            content = Table("audit", AUDIT, page.events, lambda event: event, basis, "Nothing matches.")
            if caption:
                content = replace(content, everything=lambda: find().events, paged=True)
            return content, caption, page.total

        FILES.submit(self, job, self._take, self._failed)

    def _take(self, found: tuple[Table[AuditEvent], str, int]) -> None:
        content, self.table.border_subtitle, self._total = found
        self.table.border_title = f"{self._total:,} events" + (f" · only {self._kind}" if self._kind else "")
        self.table.show(content)

    def _failed(self, error: UserError) -> None:
        self._wanted = None
        self._show_trail(("", plain(error, "$error"), ""))

    def on_table_view_highlighted(self) -> None:
        FILES.submit(self, partial(_trail, self.state, self.table.row), self._show_trail, self._failed)

    def _show_trail(self, found: tuple[str, Content, str]) -> None:
        title, content, self._command = found
        self.query_one("#trail").border_title = plain(title)
        self.trail.update(content)

    def action_search(self) -> None:
        self.search.begin()

    def action_kind(self) -> None:
        choices = {"": "all"} | {kind: kind for kind in _EVENTS}
        self.app.push_screen(Picker("Kind of event", choices, self._kind), self._filter)

    def action_expand(self) -> None:
        self.toggle_class("expanded")

    def action_reset(self) -> None:
        self.search.action_clear()
        self._filter("")

    def action_turn(self, pages: int) -> None:
        self._offset = turned(self._offset, pages, self._total)
        self.reload()

    def action_copy_command(self) -> None:
        if self._command:
            self.app.copy_to_clipboard(self._command)
        self.notify("Copied the command." if self._command else "This event has no current run.", timeout=2)


def _trail(state: AppState, event: AuditEvent | None) -> tuple[str, Content, str]:
    """The title, the text and the command for the run of this event."""
    if not (event and event.run_id):
        return ("Dataset", plain(event.detail), "") if event else ("", Content(), "")
    events = reader.audit(state.file, run=event.run_id).events[::-1]
    try:
        run = reader.find_run(state.file, event.run_id).run
    except StoreError:
        raise
    except UserError as error:
        return f"Run {event.run_id}", lines(plain(error.problem, "$warning"), *_logged(events)), ""
    cell = Cell.of(run.dataset, run)
    command = command_for_cell(state.answer.matrix.dataset, cell) or ""
    colour = "$success" if run.status == "ok" else "$error"
    parts = [
        plain(f"{cell.config.label} on {run.entity}, {run.tier}, seed {run.seed}", "bold"),
        plain(signed(run.status) + (f": {run.reason}" if run.reason else ""), colour),
        plain("\nParameters: baseline → scaled → repaired", "bold $primary"),
        *map(_changed, changes_of(run)),
        *_logged([event for event in events if event.event not in ("scaling", "repair")]),
        plain("\nReproduce", "bold $primary"),
        plain(command or "The dataset was given as a frame, so no command can read it."),
    ]
    return f"Run {run.run_id}", lines(*parts), command


def _changed(change: Change) -> Content:
    steps = (
        f"{change.baseline} → {change.scaled} → {change.final}"
        if change.role or change.reason
        else change.final
    )
    return Content.assemble(
        plain(f"{change.name:<12} {steps!s:<18} "),
        plain(change.role, MUTED),
        plain(f" {change.reason}", "$warning"),
    )


def _logged(events: list[AuditEvent]) -> Iterator[Content]:
    for kind, group in groupby(events, lambda event: event.event):
        yield plain(f"\n{'Result' if kind == 'ok' else kind.title()}", "bold $primary")
        yield from (plain(event.detail) for event in group)
