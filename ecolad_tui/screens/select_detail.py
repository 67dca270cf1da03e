"""The highlighted configuration in detail: its entities, its parameters and its scores over time."""

from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from ecolad_tui.background import FILES
from ecolad_tui.screens import select_tables
from ecolad_tui.state import AppState
from ecolad_tui.theme import MUTED, plain
from ecolad_tui.widgets.chart import ChartView
from ecolad_tui.widgets.table import TableView
from engine.data.stored import events_of
from engine.display import charts, tables
from engine.display.figure import Figure
from engine.display.table import Table
from engine.ladder.cells import Config
from engine.results.runs import changes_of, scores_of, threshold_of
from engine.selection.candidate import Candidate
from store import reader
from store.errors import UserError
from store.records import Change

_PAGES = ("Scores", "Entities", "Parameters", "Faults", "Figures", "Detectors")


@dataclass(frozen=True)
class _Trace:
    changes: list[Change]
    figure: Figure | str


class Detail(Horizontal):
    """Where there is room the scores stand beside the other pages; otherwise they are the first page."""

    def __init__(self) -> None:
        super().__init__()
        self.pages, self.chart = TableView(id="pages"), ChartView(id="scores")
        self.chart.titled = False
        self.pinned: Config | None = None
        self.entity = ""
        self._page = _PAGES[0]
        self._shown: tuple[AppState, Candidate] | None = None
        self._traced: tuple[object, Config, str] | None = None
        self._changes: list[Change] = []

    def compose(self) -> ComposeResult:
        yield self.pages
        yield self.chart

    def on_resize(self) -> None:
        self._fill()

    def show(self, state: AppState, row: Candidate | None) -> None:
        if self._shown and self._shown[0].answer.question.dataset != state.answer.question.dataset:
            self._page = _PAGES[0]
        self._shown = (state, row) if row else None
        names = [entity.name for entity in state.answer.matrix.entities]
        self.entity = self.entity if self.entity in names else names[0]
        self._fill()

    def turn(self, step: int) -> None:
        pages = self._offered()
        if self._page in pages:
            self.action_page(pages[(pages.index(self._page) + step) % len(pages)])

    def action_page(self, page: str) -> None:
        self._page = page
        self._fill()

    def on_table_view_highlighted(self, event: TableView.Highlighted) -> None:
        event.stop()
        if self.pages.content.name == "entities" and self.pages.row:
            self.entity = self.pages.row.entity
            self._trace()

    def _offered(self) -> tuple[str, ...]:
        return _PAGES[1:-1] if self.screen.has_class("wide") and self.screen.has_class("tall") else _PAGES

    def _fill(self) -> None:
        if not self.size:
            return
        pages = self._offered()
        if self._page not in pages and self._shown:
            matrix = self._shown[0].answer.matrix
            self._page = (
                "Entities" if len(matrix.entities) > 1 else "Faults" if matrix.kind_auc_pr else "Parameters"
            )
        self.pages.display = self._page != "Scores"
        self.chart.display = self._page == "Scores" or "Scores" not in pages
        tabs = Content(" ").join(
            Content.from_markup(f"[@click=screen.detail_page('{page}')]{page}[/]").stylize(
                "bold reverse $primary" if page == self._page else f"not bold {MUTED}"
            )
            for page in pages
        )
        self.pages.border_title, self.chart.border_title = (
            tabs,
            tabs if "Scores" in pages else "Scores over time",
        )
        if not self._shown:
            self.pages.show(Table("", (), (), key=str))
            self.chart.show("")
            self._traced = None
            return
        state, row = self._shown
        self.pages.border_subtitle = plain(
            f"{state.answer.matrix.label_of(row.config, short=True)} · ←→ page"
        )
        self._fill_page(state, row)
        self._trace()

    def _fill_page(self, state: AppState, row: Candidate) -> None:
        if self._page == "Entities":
            self.pages.show(tables.entities(state.answer, row))
            self.pages.go_to([found.entity for found in self.pages.rows].index(self.entity))
        elif self._page == "Parameters":
            basis = {"configuration": row.config.label, "entity": self.entity}
            self.pages.show(
                Table("parameters", tables.CHANGES, self._changes, lambda change: change.name, basis)
            )
        elif self._page == "Faults":
            self.pages.show(select_tables.fault_kinds(state, row))
        elif self._page == "Figures":
            pinned = [other for other in state.answer.configs if self.pinned and other.config == self.pinned]
            self.pages.show(select_tables.figures(state, [*(p for p in pinned if p is not row), row]))
        elif self._page == "Detectors":
            self.pages.border_subtitle = "coverage and achievable AUC-PR at τ · ←→ page"
            self.pages.show(select_tables.detectors(state))

    def _trace(self) -> None:
        if self._shown:
            state, row = self._shown
            # The matrix is another one after a change of the store, the dataset, the host or the alarm
            # setting.
            wanted = state.answer.matrix, row.config, self.entity
            if wanted != self._traced:
                self._traced = wanted
                FILES.submit(self, lambda: (wanted, _trace(state, *wanted[1:])), self._take_trace)

    def _take_trace(self, found: tuple[tuple[object, Config, str], _Trace]) -> None:
        (_, config, entity), trace = found
        if found[0] == self._traced and self._shown:
            self._changes = trace.changes
            self.chart.border_subtitle = plain(
                f"{self._shown[0].answer.matrix.label_of(config, short=True)} on {entity} · ▲ faults"
            )
            self.chart.show(trace.figure)
            if self._page == "Parameters":
                self._fill_page(*self._shown)


def _trace(state: AppState, config: Config, entity: str) -> _Trace:
    changes: list[Change] = []
    try:
        found = reader.find_run(state.file, state.run_of(config, entity).run_id)
        changes = changes_of(found.run)
        if found.run.status != "ok":
            return _Trace(changes, f"This run {found.run.status}: {found.run.reason}")
        scores, threshold = scores_of(state.file.blobs, found), threshold_of(found, state.answer)
        return _Trace(
            changes, charts.scores(scores, found.entity.rate_hz, threshold, events_of(found.entity))
        )
    except UserError as error:
        return _Trace(changes, str(error))
