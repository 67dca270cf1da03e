"""Runs: what is done, what is missing, what failed and why."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from ecolad_tui.background import COMPUTE
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.messages import ExportWanted, RetryWanted, RunWanted, TrailWanted
from ecolad_tui.screens.view import PAGE, View, page_caption, turned
from ecolad_tui.state import AppState
from ecolad_tui.theme import MUTED, key, plain
from ecolad_tui.widgets.table import TableView
from engine import text
from engine.display.table import EXPORT_ONLY, Column, Table
from engine.display.tables import outcome, scale
from engine.ladder.cells import Config
from engine.selection.missing import MissingRuns, estimates_s
from engine.text import roughly
from store.records import Status
from store.snapshot import RunSummary

Estimated = tuple[MissingRuns, float]
_RUNS: list[Column[RunSummary]] = [
    outcome("status", lambda run: run.status),
    Column("detector", lambda run: Config.of(run).name, left=True),
    Column("scale", lambda run: run.scale, scale),
    Column("threads", lambda run: run.threads, optional=2),
    Column("tier", lambda run: run.tier, left=True, optional=5),
    Column("entity", lambda run: run.entity, left=True),
    Column("seed", lambda run: run.seed, optional=7),
    Column("AUC-PR", lambda run: run.auc_pr, text.quality, optional=1),
    Column("wps", lambda run: run.wps, text.rate, optional=3),
    Column("p99", lambda run: run.latency_p99_us, text.micros, name="p99 latency, µs", optional=4),
    Column("run", lambda run: run.run_id, lambda run_id: run_id[:8], optional=8),
    Column("reason", lambda run: run.reason or "", left=True, optional=6),
]
_MISSING: list[Column[Estimated]] = [
    Column("configuration", lambda each: each[0].config.short_label, left=True),
    Column("runs", lambda each: len(each[0].entities)),
    Column("about", lambda each: each[1], roughly, name="estimated seconds"),
    Column("entities", lambda each: ", ".join(each[0].entities), left=True, optional=EXPORT_ONLY),
]


@dataclass(frozen=True)
class _Found:
    state: AppState
    counts: dict[Status, int]
    missing: list[Estimated]
    equal: dict[str, object]
    offset: int
    runs: list[RunSummary]


class RunsView(View):
    HELP = (
        "Missing are the runs that could change the answer: the default detectors, and those already "
        "started on this dataset, at every ladder scale with the question's threads; and those whose "
        "timing was disturbed. Mark some with space, or none for all; r shows an estimate before it starts "
        "them.\n\n"
        "Finished runs are listed as measured, failures first, and enter opens a run's audit trail. "
        "Results appear as they land, also from an `engine run` in another terminal."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        key("r", "run", "Run the marked configurations, or all that is missing", "run"),
        key("space", "mark", "Mark a missing configuration", "mark"),
        key("R", "retry", "Try the failed runs again", "retry"),
        key("enter", "open", "Open a run's audit trail, or run a missing configuration"),
        key("e", "export_model", "Export the highlighted run's model for the ECU"),
        key("f", "status", "Show the runs of one status", "status", extra=True),
        key("full_stop", "turn(1)", "Next page"),
        key("comma", "turn(-1)", "Previous page"),
    ]
    _status, _caption, _offset, _total = "", "", 0, 0

    def compose(self) -> ComposeResult:
        self.missing, self.runs, self._log = TableView(id="missing"), TableView(id="runs"), Static()
        self.table = self.missing if self.state.answer.missing else self.runs
        yield Container(self.missing, self.runs, classes="split")
        with VerticalScroll(id="log", classes="pane", can_focus=False) as log:
            log.border_title = "Log"
            yield self._log

    def reload(self) -> None:
        equal: dict[str, object] = {"status": self._status} if self._status else {}
        COMPUTE.submit(self, partial(_find, self.state, equal, self._offset), self._take)

    def _take(self, found: _Found) -> None:
        state, counts, offset = found.state, found.counts, found.offset
        self._total = counts[Status(self._status)] if self._status else sum(counts.values())
        basis = state.basis(projected=False)
        runs = text.count(state.answer.missing, "run")
        seconds = roughly(sum(seconds for _, seconds in found.missing))
        self.missing.border_title = f"Missing: {runs}, about {seconds}" if found.missing else "Missing"
        self.missing.set_class(not found.missing, "empty")
        self.missing.marked &= {each.config for each, _ in found.missing}
        self.missing.show(
            Table(
                "missing", _MISSING, found.missing, lambda each: each[0].config, basis, "Nothing is missing."
            )
        )
        tally = " · ".join(f"{count:,} {status}" for status, count in counts.items())
        self.runs.border_title = f"Finished: {tally}" + (f" · only {self._status}" if self._status else "")
        self._caption = page_caption(offset, len(found.runs), self._total)
        content = Table("runs", _RUNS, found.runs, lambda run: run.run_id, basis, "None.")
        everything = partial(state.runs, None, 0, **found.equal)
        self.runs.show(replace(content, everything=everything, paged=True) if self._caption else content)
        messages = self.shared.log[-200:]
        self._log.update(plain("\n".join(messages)) or plain("Nothing has been started from here.", MUTED))
        self.query_one("#log").scroll_end(animate=False)

    @on(TableView.Highlighted, "#runs")
    def _highlight(self) -> None:
        self.runs.border_subtitle = plain((self.runs.row and self.runs.row.reason) or self._caption)

    def action_mark(self) -> None:
        if self.missing.rows:
            self.missing.marked ^= {self.missing.row[0].config}
            self.missing.focus().action_step(1)

    def action_run(self) -> None:
        wanted = [
            each
            for each, _ in self.missing.rows
            if each.config in self.missing.marked or not self.missing.marked
        ]
        self.post_message(RunWanted(wanted))

    def action_retry(self) -> None:
        self.post_message(RetryWanted())

    def action_export_model(self) -> None:
        if self.runs.rows:
            self.post_message(ExportWanted(self.runs.row))

    def action_open(self) -> None:
        if self.missing.has_focus and self.missing.rows:
            self.post_message(RunWanted([self.missing.row[0]]))
        elif self.runs.has_focus and self.runs.rows:
            self.post_message(TrailWanted(self.runs.row.run_id))

    def action_status(self) -> None:
        def chosen(status: str | None) -> None:
            if status is not None:
                self._status, self._offset = status, 0
                self.reload()

        choices = {"": "all"} | {status.value: status.value for status in Status}
        self.app.push_screen(Picker("Status", choices, self._status), chosen)

    def action_turn(self, pages: int) -> None:
        self._offset = turned(self._offset, pages, self._total)
        self.reload()


def _find(state: AppState, equal: dict[str, object], offset: int) -> _Found:
    matrix, wanted = state.answer.matrix, state.answer.missing_runs
    counts = state.results.snapshot.status_counts(matrix.dataset.name, matrix.host)
    offset = turned(offset, 0, sum(counts.values()))
    estimated = list(zip(wanted, estimates_s(matrix, wanted), strict=True))
    return _Found(state, counts, estimated, equal, offset, state.runs(PAGE, offset, **equal))
