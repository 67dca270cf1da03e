"""Holds the question, keeps its answer current, and hands both to whichever screen is in front."""

import asyncio
import importlib
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Input, Static

from ecolad_tui.background import COMPUTE, FILES
from ecolad_tui.dialogs.basic import Picker
from ecolad_tui.fields import in_fields
from ecolad_tui.messages import CheckWanted, ExportWanted, RetryWanted, RunWanted, Shared, TrailWanted
from ecolad_tui.theme import key, plain
from ecolad_tui.widgets.bars import TABS, Field, QuestionBar, TabBar
from ecolad_tui.widgets.keys import KeyBar
from ecolad_tui.widgets.notice import Notice
from ecolad_tui.widgets.progress import RunProgress
from engine.selection.form import QuestionForm
from store.errors import UserError

if TYPE_CHECKING:
    from ecolad_tui.launcher import Launcher
    from ecolad_tui.screens.view import View
    from ecolad_tui.state import AppState
    from ecolad_tui.watcher import Watcher
    from engine.results.results import Results

    StoreState = tuple[Results, tuple[str, ...]] | None

_NEED_RESULTS = {"show", "dataset", "host", "limits", "own_rate", "run_missing", "search_monitors", "report"}


def _view_class(tab: str) -> "type[View]":
    view: type[View] = getattr(importlib.import_module(f"ecolad_tui.screens.{tab}"), f"{tab.title()}View")
    return view


def _import_the_rest() -> Sequence[str]:
    """For another thread, so that the key that first needs a module does not wait for it. Gives the tabs."""
    for module in ("ecolad_tui.launcher", "ecolad_tui.outputs", "engine.display.plot"):
        importlib.import_module(module)
    return [tab for tab in TABS if _view_class(tab)]


class MainScreen(Screen[None]):
    """What it does not need for the first paint, it imports when it does."""

    AUTO_FOCUS = "Notice"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+x", "cancel", "Cancel the evaluation", "cancel"),
        key("t", "edit('tau')", "Set the target rate τ", "rate"),
        key("b", "edit('threads')", "Set the thread budget", "threads"),
        key("r", "run_missing", "Run what is missing", "run missing"),
        key("d", "dataset", "Choose the dataset"),
        key("m", "mode", "Switch between stream and batch mode"),
        key("u", "ecu", "Choose or edit the ECU", "ECU"),
        key("g", "search_monitors", "Search for a better monitor than the ladder has", "search", extra=True),
        key("p", "report", "Write the report", "report", extra=True),
        key(
            "l",
            "limits",
            "Set the false-alarm budget, and limits on memory, delay and coverage",
            "limits",
            extra=True,
        ),
        key("o", "own_rate", "Take the recording's own rate as τ"),
        key("h", "host", "Choose the measuring host"),
        key("a", "add", "Add a recording", "add", extra=True),
        key("D", "demo", "Evaluate the demo"),
        *(key(str(at), f"show('{tab}')", f"Go to {tab.title()}") for at, tab in enumerate(TABS, 1)),
        key("question_mark,f1", "app.help", "Help", "help"),
    ]

    def __init__(
        self,
        db: Path,
        form: QuestionForm,
        required_flags: frozenset[str],
        demo: bool,
        detectors: tuple[str, ...],
    ) -> None:
        super().__init__()
        self.db, self.form, self._detectors, self._shared = db, form, detectors, Shared()
        self.results: Results | None = None
        self.state: AppState | None = None
        self.progress, self.views = RunProgress(self._shared.log), dict[str, "View"]()
        self._bar, self._notice = QuestionBar(form), Notice()
        self._watcher: Watcher | None = None
        self._store_state: StoreState | UserError | bool = False
        self._required_flags, self._demo, self._tab = required_flags, demo, TABS[0]
        self._problems: dict[str, str] = {}
        self._one_mount = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield TabBar(self.db)
        yield self._bar
        yield Static(id="problems")
        yield Container(self._notice, id="body")
        yield self.progress
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one(TabBar).activate(self._tab)
        self.call_after_refresh(self._read_store)
        self.set_interval(1, self._poll)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return self.progress.active
        if action == "own_rate":
            return bool(self.state and self.state.answer.matrix.rate_hz)
        return action not in _NEED_RESULTS or self.results is not None

    def ask(self, changes: QuestionForm | None) -> None:
        if changes and any(self.form.get(key, "") != value for key, value in changes.items()):
            self.form = {**self.form, **changes}
            self._bar.show_form(self.form)
            self._answer()

    def on_question_bar_typed(self, event: QuestionBar.Typed) -> None:
        self.ask({event.field: event.value})

    def on_run_progress_changed(self) -> None:
        self.refresh_bindings()
        self._store_state = False
        self._read_store()

    def _poll(self) -> None:
        if self._watcher and not FILES.busy and self._watcher.due:
            self._read_store()

    def _read_store(self) -> None:
        def job() -> "StoreState":
            from ecolad_tui.watcher import Watcher

            self._watcher = self._watcher or Watcher(self.db)
            return self._watcher.look()

        FILES.submit(self, job, self._take_store, self._store_failed)

    def _take_store(self, store_state: "StoreState") -> None:
        if store_state == self._store_state:
            return
        self._store_state, self.results = store_state, store_state[0] if store_state else None
        try:
            self._check_flags()
        except UserError as error:
            self.app.exit(error)
            return
        if self.results and not (self.progress.active or self._demo or self.form.get("dataset")):
            # Otherwise a dataset that another terminal adds would take this one's place.
            self.form = {**self.form, "dataset": self.results.datasets[-1]}
        self._report("store", "")
        if self._demo:
            self._demo = False
            self.action_demo()
        if self.results:
            self._answer()
        else:
            self._without_answer()
            self._notice.wait_for_data() if self.progress.active else self._notice.offer_demo()

    def _check_flags(self) -> None:
        """A dataset or host that was asked for by name has to be there; a remembered one gives way."""
        from ecolad_tui.state import dataset_of

        required_flags, self._required_flags, form = self._required_flags, frozenset(), self.form
        if "dataset" in required_flags and not self.results:
            raise UserError(f"{self.db} has no dataset {form['dataset']!r}.", "Check --db.")
        if required_flags and self.results:
            dataset = form["dataset"] if "dataset" in required_flags else dataset_of(self.results, form)
            host = form["host"] if "host" in required_flags else next(iter(self.results.hosts(dataset)))
            _, host = self.results.resolve(dataset, host)
            self.form = {**form, "host": host} if "host" in required_flags else form

    def _store_failed(self, error: UserError) -> None:
        self._store_state = error
        if self.state:
            self._report("store", f"Showing the store as last read. {error}")
        else:
            self._notice.explain(error, "The app opens the store as soon as it can. Press q to quit.")

    def _answer(self) -> None:
        if self.results:
            from ecolad_tui.state import state_of

            if not self.views:
                FILES.submit(self, partial(_view_class, self._tab), lambda _: None)
            COMPUTE.submit(self, partial(state_of, self.results, self.form), self._take_answer, self._refused)

    async def _take_answer(self, state: "AppState") -> None:
        if not self.results:
            return
        first, self.state = self.state is None, state
        self._report("question", "")
        self._report("source", str(state.answer.source_problem or ""))
        self._bar.show_answer(state.answer)
        self.query_one(TabBar).show_labels(state.answer.labels)
        self.refresh_bindings()
        if first:
            await self.action_show(self._tab, focus=not isinstance(self.focused, Field))
            self.set_timer(0.1, partial(FILES.submit, self, _import_the_rest, self._mount_next))
        else:
            self.views[self._tab].follow(state)

    def _refused(self, error: UserError) -> None:
        shown = self.state.answer.question if self.state else None
        if shown and self.form.get("dataset", shown.dataset) == shown.dataset:
            self._report("question", f"{error} Below is the last valid question, at {shown.tau_text}.")
        else:
            self._without_answer()
            self._notice.explain(error, "Change the question above: u for the ECU, b for the budget.")

    def _without_answer(self) -> None:
        self.state = None
        for view in self.views.values():
            view.display = False
        self._notice.display = True
        self.action_leave_field() if not isinstance(self.focused, Field) else None

    def _report(self, about: str, problem: str) -> None:
        if problem != self._problems.get(about, ""):
            self._problems[about] = problem
            line, said = self.query_one("#problems", Static), list(filter(None, self._problems.values()))
            line.display = bool(said)
            line.update(plain("\n".join(f"! {in_fields(problem)}" for problem in said)))

    async def _mount_next(self, tabs: Sequence[str]) -> None:
        """One at a time and out of sight, so that neither a screen's first key nor another waits long."""
        if tabs and self.state:
            await self._mount_view(tabs[0], self.state)
            self.set_timer(0.01, partial(self._mount_next, tabs[1:]))

    async def _mount_view(self, tab: str, state: "AppState") -> None:
        async with self._one_mount:
            if tab not in self.views:
                view = _view_class(tab)(state, self._shared)
                view.display = False
                await self.query_one("#body").mount(view)
                self.views[tab] = view

    async def action_show(self, tab: str, focus: bool = True) -> None:
        if not self.state:
            return
        await self._mount_view(tab, self.state)
        self._tab, self._notice.display = tab, False
        for name, view in self.views.items():
            view.display = name == tab
        self.query_one(TabBar).activate(tab)
        self.views[tab].follow(self.state)
        if focus:
            self.action_leave_field()

    async def action_detail_page(self, page: str) -> None:
        """A link in a border can name the screen's actions, but not those of the pane around it."""
        await self.query_one("Detail").run_action(f"page({page!r})")

    def action_edit(self, field: str) -> None:
        self.set_focus(self.query_one(f"#{field}"))

    def action_leave_field(self) -> None:
        self.set_focus(self.views[self._tab].table if self.state else self._notice)

    def action_step(self, direction: int) -> None:
        self._bar.step(direction)

    def action_mode(self) -> None:
        self.ask({"mode": "" if self.form.get("mode") == "batch" else "batch"})

    def action_own_rate(self) -> None:
        self.query_one("#tau", Field).value = ""

    def action_dataset(self) -> None:
        if self.results:
            self._pick("dataset", self.results.datasets)

    def action_host(self) -> None:
        from ecolad_tui.state import dataset_of

        if self.results:
            self._pick("host", list(self.results.hosts(dataset_of(self.results, self.form))))

    def _pick(self, field: str, names: list[str]) -> None:
        current = getattr(self.state.answer.question, field) if self.state else ""
        picker = Picker(field.title(), {name: name for name in names}, current)
        self.app.push_screen(picker, lambda name: self.ask(None if name is None else {field: name}))

    def action_ecu(self) -> None:
        from ecolad_tui.dialogs.ecu import choose_ecu

        def chosen(ecu: str) -> None:
            # A profile brings its own thread budget and host. Its file may have changed, though not its name.
            self._ask_afresh({"ecu": ecu} | ({"threads": "", "host": ""} if ecu else {"max_flash": ""}))
            self._answer()

        choose_ecu(self, self.form.get("ecu", ""), chosen)

    def _ask_afresh(self, changes: QuestionForm) -> None:
        self.ask(changes)
        self.query_one("#threads", Field).value = self.form.get("threads", "")

    def action_limits(self) -> None:
        from ecolad_tui.dialogs.limits import limits_form

        self.app.push_screen(limits_form(self.form), self.ask)

    @cached_property
    def _launcher(self) -> "Launcher":
        from ecolad_tui.launcher import Launcher

        return Launcher(self.db, self.progress, self._detectors, self._ask_afresh)

    def action_demo(self) -> None:
        self._launcher.demo(self.form)

    def action_add(self) -> None:
        self._launcher.add_recording(self.results.datasets if self.results else [], self.form)

    def action_run_missing(self) -> None:
        if self.state:
            self._launcher.run_missing(self.state, self.state.answer.missing_runs)

    def on_run_wanted(self, event: RunWanted) -> None:
        if self.state:
            self._launcher.run_missing(self.state, event.missing)

    def on_retry_wanted(self, event: RetryWanted) -> None:
        if self.state:
            self._launcher.retry(self.state)

    def on_export_wanted(self, event: ExportWanted) -> None:
        from ecolad_tui import outputs

        if self.state:
            outputs.export(self.progress, self.state, event.run)

    def on_check_wanted(self, event: CheckWanted) -> None:
        from ecolad_tui import outputs

        if self.state:
            outputs.check_on_other_drives(self.progress, self.state, event.run)

    def action_report(self) -> None:
        from ecolad_tui import outputs

        if self.state:
            outputs.report(self.progress, self.state)

    def action_search_monitors(self) -> None:
        if self.state:
            self._launcher.search(self.state)

    async def on_trail_wanted(self, event: TrailWanted) -> None:
        await self.action_show("audit")
        self.views["audit"].query_one(Input).value = event.run_id

    def action_cancel(self) -> None:
        self.progress.cancel()
