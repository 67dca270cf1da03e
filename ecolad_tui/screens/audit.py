"""Audit: every decision that was logged, and the whole trail of one run."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from functools import partial
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from ecolad_tui.background import READING
from ecolad_tui.dialogs.asking import Picker
from ecolad_tui.look import MUTED, key, lines, plain
from ecolad_tui.screens.columns import signed
from ecolad_tui.screens.view import PAGE, Search, View, page_caption, turned
from ecolad_tui.sheet import Column, Sheet
from ecolad_tui.situation import Opened
from ecolad_tui.widgets.table import Table
from engine.ladder.cells import Cell
from engine.ladder.scaling import Change
from engine.selection.missing import command_for_cell
from engine.selection.runs import changes_of
from store import reader
from store.errors import StoreError, UserError
from store.records import AuditEvent

_EVENTS = ("failed", "skipped", "ok", "scaling", "repair", "threads", "versions", "timing")
_DATASET_EVENTS = ("read", "data", "superseded", "forgotten")
_TONES = {"failed": "bad", "skipped": "warn", "repair": "warn", "ok": "good"}
_COLUMNS: list[Column[AuditEvent]] = [
    Column(
        "logged",
        lambda event: event.logged_at.replace(tzinfo=UTC),
        lambda at: f"{at.astimezone():%m-%d %H:%M:%S}",
        optional=1,
    ),
    Column("run", lambda event: event.run_id, lambda run_id: run_id[:8]),
    Column("event", lambda event: event.event, left=True, tone=lambda event: _TONES.get(event.event, "")),
    Column("detail", lambda event: event.detail, left=True),
]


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
        self.table, self.trail = Table(id="events"), Static()
        self.search = Search("a run id, or any text", self.table)
        yield self.search
        yield Container(self.table, VerticalScroll(self.trail, id="trail", classes="pane"), classes="split")

    def on_input_changed(self) -> None:
        self._filter(self._kind)

    def _filter(self, kind: str | None) -> None:
        if kind is not None:
            self._kind, self._offset = kind, 0
            self.reload()

    def reload(self) -> None:
        opened, kind, words = self.situation.opened, self._kind, self.search.field.value.strip()
        offset, basis = self._offset, self.situation.basis(projected=False)
        if (wanted := (opened, kind, words, offset)) == self._wanted:
            return
        self._wanted = wanted
        find = partial(reader.audit, opened.file, dataset=basis["dataset"], event=kind, search=words)
        del basis["host"]

        def job() -> tuple[Sheet[AuditEvent], str, int]:
            page = find(limit=PAGE, offset=offset)
            caption = page_caption(offset, len(page.events), page.total)
            sheet = Sheet("audit", _COLUMNS, page.events, lambda event: event, basis, "Nothing matches.")
            if caption:
                sheet = replace(sheet, everything=lambda: find().events, paged=True)
            return sheet, caption, page.total

        READING.submit(self, job, self._take, self._failed)

    def _take(self, found: tuple[Sheet[AuditEvent], str, int]) -> None:
        sheet, self.table.border_subtitle, self._total = found
        self.table.border_title = f"{self._total:,} events" + (f" · only {self._kind}" if self._kind else "")
        self.table.show(sheet)

    def _failed(self, error: UserError) -> None:
        self._wanted = None
        self._show_trail(("", plain(error, "$error"), ""))

    def on_table_highlighted(self) -> None:
        READING.submit(
            self, partial(_trail, self.situation.opened, self.table.row), self._show_trail, self._failed
        )

    def _show_trail(self, found: tuple[str, Content, str]) -> None:
        title, content, self._command = found
        self.query_one("#trail").border_title = plain(title)
        self.trail.update(content)

    def action_search(self) -> None:
        self.search.begin()

    def action_kind(self) -> None:
        choices = {"": "all"} | {kind: kind for kind in _EVENTS + _DATASET_EVENTS}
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


def _trail(opened: Opened, event: AuditEvent | None) -> tuple[str, Content, str]:
    """The title, the text and the command for the run of this event."""
    if not (event and event.run_id):
        return ("Dataset", plain(event.detail), "") if event else ("", Content(), "")
    events = reader.audit(opened.file, run=event.run_id).events[::-1]
    try:
        run = reader.find_run(opened.file, event.run_id)
    except StoreError:
        raise
    except UserError as error:
        return f"Run {event.run_id}", lines(plain(error.problem, "$warning"), *_logged(events)), ""
    cell = Cell.of(run.dataset, run)
    command = command_for_cell(opened.grid.dataset, cell)
    colour = "$success" if run.status == "ok" else "$error"
    parts = [
        plain(f"{cell.config.label} on {run.entity}, {run.tier}, seed {run.seed}", "bold"),
        plain(signed(run.status) + (f": {run.reason}" if run.reason else ""), colour),
        plain("\nParameters: baseline → scaled → repaired", "bold $primary"),
        *map(_changed, changes_of(run)),
        *_logged([event for event in events if event.event not in ("scaling", "repair")]),
        plain("\nReproduce", "bold $primary"),
        plain(command),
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
