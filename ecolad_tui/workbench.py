"""Holds the question, keeps its answer current, and hands both to whichever screen is in front."""

import importlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static

from ecolad_tui.asked import Asked
from ecolad_tui.background import READING, THINKING
from ecolad_tui.dialogs.asking import Picker
from ecolad_tui.look import key, plain
from ecolad_tui.widgets.bars import TABS, Chip, Field, QuestionBar, TabBar
from ecolad_tui.widgets.keys import KeyBar
from ecolad_tui.widgets.launcher import Launcher
from ecolad_tui.widgets.notice import Notice
from store.errors import StoreError, UserError

if TYPE_CHECKING:
    from ecolad_tui.screens.view import View
    from ecolad_tui.situation import Opened, Situation, Watcher

_NEED_RESULTS = {"show", "dataset", "host", "limits", "own_rate", "run_missing"}


class Workbench(Screen[None]):
    AUTO_FOCUS = "Notice"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ctrl+x", "cancel", "Cancel the evaluation", "cancel"),
        key("t", "edit('tau')", "Set the target rate τ", "target"),
        key("b", "edit('threads')", "Set the thread budget", "budget"),
        key("r", "run_missing", "Run what is missing", "run missing"),
        key("d", "dataset", "Choose the dataset"),
        key("m", "mode", "Switch between stream and batch mode"),
        key("u", "ecu", "Choose an ECU profile"),
        key("l", "limits", "Set limits on memory, delay, false alarms and coverage"),
        key("o", "own_rate", "Take the recording's own rate as τ"),
        key("h", "host", "Choose the measuring host"),
        key("a", "add", "Add a recording", "add", extra=True),
        key("D", "demo", "Evaluate the demo"),
        *(key(str(at), f"show('{tab}')", f"Go to {tab.title()}") for at, tab in enumerate(TABS, 1)),
        key("question_mark,f1", "app.help", "Help", "help"),
    ]

    def __init__(
        self, db: Path, asked: Asked, insist: frozenset[str], demo: bool, detectors: tuple[str, ...]
    ) -> None:
        super().__init__()
        self.db, self.asked, self.detectors = db, asked, detectors
        self.opened: Opened | None = None
        self.situation: Situation | None = None
        self.launcher, self.views = Launcher(), dict[str, "View"]()
        self._bar, self._notice = QuestionBar(asked), Notice()
        self._watcher: Watcher | None = None
        self._insist, self._demo, self._tab = insist, demo, TABS[0]
        self._problems: dict[str, str] = {}

    def compose(self) -> ComposeResult:
        yield TabBar(self.db)
        yield self._bar
        yield Static(id="problems")
        yield Container(self._notice, id="body")
        yield self.launcher
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one(TabBar).activate(self._tab)
        self.call_after_refresh(self._reopen)
        self.set_interval(1, self._poll)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return self.launcher.active
        if action == "own_rate":
            return bool(self.opened and self.opened.grid.rate_hz)
        return action not in _NEED_RESULTS or self.opened is not None

    def ask(self, asked: Asked | None) -> None:
        if asked and asked != self.asked:
            elsewhere = (asked.dataset, asked.host) != (self.asked.dataset, self.asked.host)
            self.asked = asked
            self._bar.show_asked(asked)
            self._reopen() if elsewhere else self._answer()

    def on_question_bar_typed(self, event: QuestionBar.Typed) -> None:
        self.ask(replace(self.asked, **{event.field: event.value}))

    def on_launcher_changed(self) -> None:
        self.refresh_bindings()
        self._reopen()

    def _poll(self) -> None:
        if self._watcher and not READING.busy and self._watcher.due:
            self._reopen()

    def _reopen(self) -> None:
        asked, insist = self.asked, self._insist

        def job() -> "Opened | None":
            from ecolad_tui.situation import Watcher

            importlib.import_module(f"ecolad_tui.screens.{TABS[0]}")
            self._watcher = self._watcher or Watcher(self.db)
            return self._watcher.open(asked, insist)

        READING.submit(self, job, self._take_store, self._store_failed)

    def _take_store(self, opened: "Opened | None") -> None:
        self.opened = opened
        if opened and "host" in self._insist:
            self.asked = replace(self.asked, host=opened.grid.host)
        if opened and not (self.launcher.active or self._demo):
            # Otherwise a dataset that another terminal adds would take this one's place.
            self.asked = replace(self.asked, dataset=self.asked.dataset or opened.grid.dataset.name)
        self._insist = frozenset()
        self._report("store", str(opened.moved or "") if opened else "")
        if self._demo:
            self._demo = False
            self.action_demo()
        if opened:
            self._answer()
        else:
            self._without_answer()
            self._notice.wait_for_data() if self.launcher.active else self._notice.offer_demo()

    def _store_failed(self, error: UserError) -> None:
        if not isinstance(error, StoreError):
            self.app.exit(error)
        elif self.situation:
            self._report("store", f"Showing the store as last read. {error}")
        else:
            self._notice.explain(error, "The app opens the store as soon as it can. Press q to quit.")

    def _answer(self) -> None:
        if self.opened:
            from ecolad_tui.situation import situate

            THINKING.submit(self, partial(situate, self.opened, self.asked), self._take_answer, self._refused)

    async def _take_answer(self, situation: "Situation") -> None:
        if not self.opened:
            return
        first, self.situation = self.situation is None, situation
        self._report("question", "")
        self._bar.show_situation(situation)
        labels = self.query_one("#labels", Chip)
        labels.display = bool(situation.opened.labels)
        labels.show(plain(situation.opened.labels))
        if first:
            await self.action_show(self._tab, focus=not isinstance(self.focused, Field))
        else:
            self.views[self._tab].follow(situation)

    def _refused(self, error: UserError) -> None:
        shown, opened = self.situation and self.situation.answer.question, self.opened
        if shown and opened and (shown.dataset, shown.host) == (opened.grid.dataset.name, opened.grid.host):
            self._report("question", f"{error} Below is the last valid question, at {shown.target}.")
        else:
            self._without_answer()
            self._notice.explain(error, "Change the question above: u for the ECU, b for the budget.")

    def _without_answer(self) -> None:
        self.situation = None
        for view in self.views.values():
            view.display = False
        self._notice.display = True
        self.action_leave_field() if not isinstance(self.focused, Field) else None

    def _report(self, about: str, problem: str) -> None:
        if problem != self._problems.get(about, ""):
            self._problems[about] = problem
            line, said = self.query_one("#problems", Static), list(filter(None, self._problems.values()))
            line.display = bool(said)
            line.update(plain("\n".join(f"! {problem}" for problem in said)))

    async def action_show(self, tab: str, focus: bool = True) -> None:
        if not self.situation:
            return
        if tab not in self.views:
            module = importlib.import_module(f"ecolad_tui.screens.{tab}")
            self.views[tab] = getattr(module, f"{tab.title()}View")(self, self.situation)
            await self.query_one("#body").mount(self.views[tab])
        self._tab, self._notice.display = tab, False
        for name, view in self.views.items():
            view.display = name == tab
        self.query_one(TabBar).activate(tab)
        self.views[tab].follow(self.situation)
        if focus:
            self.action_leave_field()

    async def action_detail_page(self, page: str) -> None:
        """A link in a border can name the screen's actions, but not those of the pane around it."""
        await self.query_one("Detail").run_action(f"page({page!r})")

    def action_edit(self, field: str) -> None:
        self.set_focus(self.query_one(f"#{field}"))

    def action_leave_field(self) -> None:
        self.set_focus(self.views[self._tab].table if self.situation else self._notice)

    def action_step(self, direction: int) -> None:
        self._bar.step(direction)

    def action_mode(self) -> None:
        self.ask(replace(self.asked, mode="batch" if self.asked.mode == "stream" else "stream"))

    def action_own_rate(self) -> None:
        if self.opened and self.opened.grid.rate_hz:
            self.query_one("#tau", Field).value = f"{self.opened.grid.rate_hz:.6g}"

    def action_dataset(self) -> None:
        if self.opened:
            self._pick("dataset", self.opened.results.datasets, self.opened.grid.dataset.name)

    def action_host(self) -> None:
        if self.opened:
            self._pick("host", self.opened.hosts, self.opened.grid.host)

    def _pick(self, field: str, names: list[str], current: str) -> None:
        def chosen(name: str | None) -> None:
            if name is not None:
                self.ask(replace(self.asked, **{field: name}))

        self.app.push_screen(Picker(field.title(), {name: name for name in names}, current), chosen)

    def action_ecu(self) -> None:
        from ecolad_tui.dialogs.ecu import choose_ecu

        def chosen(asked: Asked) -> None:
            self.ask(asked)
            self.query_one("#threads", Field).value = asked.threads

        choose_ecu(self, self.asked, chosen)

    def action_limits(self) -> None:
        from ecolad_tui.dialogs.limits import Limits

        if self.opened:
            self.app.push_screen(Limits(self.asked, self.opened.grid), self.ask)

    def action_demo(self) -> None:
        from ecolad_tui import launching

        launching.demo(self)

    def action_add(self) -> None:
        from ecolad_tui import launching

        launching.add_recording(self)

    def action_run_missing(self) -> None:
        from ecolad_tui import launching

        if self.situation:
            launching.missing_runs(self, self.situation.answer, self.situation.answer.missing)

    def action_cancel(self) -> None:
        self.launcher.cancel()
