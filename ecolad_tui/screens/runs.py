"""Runs: what is done, what is missing, what failed and why."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from ecolad_tui import launching
from ecolad_tui.background import THINKING
from ecolad_tui.dialogs.asking import Picker
from ecolad_tui.look import MUTED, key, plain
from ecolad_tui.screens.audit import AuditView
from ecolad_tui.screens.columns import name_of, outcome, scale, short_name
from ecolad_tui.screens.view import PAGE, View, page_caption, turned
from ecolad_tui.sheet import EXPORT_ONLY, Column, Sheet
from ecolad_tui.situation import Situation
from ecolad_tui.widgets.table import Table
from engine import text
from engine.ladder.cells import Config
from engine.selection import missing
from engine.text import roughly
from store.records import Status
from store.snapshot import RunSummary

Gap = tuple[missing.Missing, float]
_RUNS: list[Column[RunSummary]] = [
    outcome("status", lambda run: run.status),
    Column("detector", lambda run: name_of(Config.of(run)), left=True),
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
_GAPS: list[Column[Gap]] = [
    Column("configuration", lambda gap: short_name(gap[0].config), left=True),
    Column("runs", lambda gap: len(gap[0].entities)),
    Column("about", lambda gap: gap[1], roughly, name="estimated seconds"),
    Column("entities", lambda gap: ", ".join(gap[0].entities), left=True, optional=EXPORT_ONLY),
]


@dataclass(frozen=True)
class _Found:
    situation: Situation
    counts: dict[Status, int]
    gaps: list[Gap]
    equal: dict[str, object]
    offset: int
    runs: list[RunSummary]


class RunsView(View):
    HELP = (
        "Missing are the runs that could change the answer: the default detectors, and those already started "
        "on this dataset, at every ladder scale with the question's threads. Mark some with space, or none "
        "for all; r shows an estimate before it starts them.\n\n"
        "Finished runs are listed as measured, failures first, and enter opens a run's audit trail. Results "
        "appear as they land, also from an `engine run` in another terminal."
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
    _status, _offset, _total = "", 0, 0

    def compose(self) -> ComposeResult:
        self.gaps, self.runs, self._log = Table(id="missing"), Table(id="runs"), Static()
        self.table = self.gaps if self.situation.answer.missing else self.runs
        yield Container(self.gaps, self.runs, classes="split")
        with VerticalScroll(id="log", classes="pane", can_focus=False) as log:
            log.border_title = "Log"
            yield self._log

    def reload(self) -> None:
        equal: dict[str, object] = {"status": self._status} if self._status else {}
        THINKING.submit(self, partial(_find, self.situation, equal, self._offset), self._take)

    def _take(self, found: _Found) -> None:
        situation, counts, offset = found.situation, found.counts, found.offset
        self._total = counts[Status(self._status)] if self._status else sum(counts.values())
        basis = situation.basis(projected=False)
        runs = text.count(missing.count(situation.answer.missing), "run")
        seconds = roughly(sum(seconds for _, seconds in found.gaps))
        self.gaps.border_title = f"Missing: {runs}, about {seconds}" if found.gaps else "Missing"
        self.gaps.set_class(not found.gaps, "empty")
        self.gaps.marked &= {gap.config for gap, _ in found.gaps}
        self.gaps.show(
            Sheet("missing", _GAPS, found.gaps, lambda gap: gap[0].config, basis, "Nothing is missing.")
        )
        tally = " · ".join(f"{count:,} {status}" for status, count in counts.items())
        self.runs.border_title = f"Finished: {tally}" + (f" · only {self._status}" if self._status else "")
        self._caption = page_caption(offset, len(found.runs), self._total)
        sheet = Sheet("runs", _RUNS, found.runs, lambda run: run.run_id, basis, "None.")
        everything = partial(situation.opened.runs, None, 0, **found.equal)
        self.runs.show(replace(sheet, everything=everything, paged=True) if self._caption else sheet)
        messages = self.bench.launcher.messages[-200:]
        self._log.update(plain("\n".join(messages)) or plain("Nothing has been started from here.", MUTED))
        self.query_one("#log").scroll_end(animate=False)

    @on(Table.Highlighted, "#runs")
    def _highlight(self) -> None:
        self.runs.border_subtitle = plain((self.runs.row and self.runs.row.reason) or self._caption)

    def action_mark(self) -> None:
        if self.gaps.rows:
            self.gaps.marked ^= {self.gaps.row[0].config}
            self.gaps.focus().action_step(1)

    def action_run(self) -> None:
        gaps = [gap for gap, _ in self.gaps.rows if gap.config in self.gaps.marked or not self.gaps.marked]
        launching.missing_runs(self.bench, self.situation.answer, gaps)

    def action_retry(self) -> None:
        launching.retry(self.bench, self.situation.answer, self.situation.opened.runs(status=Status.FAILED))

    def action_export_model(self) -> None:
        if self.runs.rows:
            launching.export(self.bench, self.runs.row)

    async def action_open(self) -> None:
        if self.gaps.has_focus and self.gaps.rows:
            launching.missing_runs(self.bench, self.situation.answer, [self.gaps.row[0]])
        elif self.runs.has_focus and self.runs.rows:
            await self.bench.action_show("audit")
            self.bench.query_one(AuditView).search.field.value = self.runs.row.run_id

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


def _find(situation: Situation, equal: dict[str, object], offset: int) -> _Found:
    grid, gaps, opened = situation.answer.grid, situation.answer.missing, situation.opened
    counts = opened.results.snapshot.status_counts(grid.dataset.name, grid.host)
    offset = turned(offset, 0, sum(counts.values()))
    estimated = list(zip(gaps, missing.estimates_s(grid, gaps), strict=True))
    return _Found(situation, counts, estimated, equal, offset, opened.runs(PAGE, offset, **equal))
