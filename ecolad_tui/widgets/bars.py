"""The two bars above every screen: the tabs, and the question."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Static

from ecolad_tui.asked import Asked
from ecolad_tui.look import MUTED, plain
from engine import text

if TYPE_CHECKING:
    from ecolad_tui.situation import Situation

TABS = ("select", "pareto", "sweep", "ladder", "runs", "audit")
_ROUND_RATES = [float(step * 10**power) for power in range(10) for step in (1, 2, 5)]


class Chip(Static):
    """Text that runs an action of the screen when clicked."""

    ALLOW_SELECT = False

    def __init__(self, action: str, content: Content | str = "", *, id: str | None = None) -> None:
        super().__init__(content, id=id)
        self._action = action

    async def on_click(self) -> None:
        await self.screen.run_action(self._action)

    def show(self, content: Content) -> None:
        # Laying the whole screen out again takes longer than answering, so it is spared where possible.
        if content != self.content:
            self.update(content, layout=self.styles.width is None or self.styles.width.is_auto)


def _field(name: str, key: str, value: str = "") -> Content:
    """The key that changes the field is underlined in its name."""
    at = name.lower().index(key)
    return Content.assemble(plain(name, MUTED).stylize("underline", at, at + 1), " ", plain(value, "bold"))


class TabBar(Horizontal):
    def __init__(self, db: Path) -> None:
        super().__init__()
        self._db = db

    def compose(self) -> ComposeResult:
        yield Static("ecolad", id="brand")
        for number, name in enumerate(TABS, 1):
            title = Content.assemble((f"{number} ", "not bold"), name.title())
            yield Chip(f"show('{name}')", title, id=f"tab-{name}")
        yield Static(plain(self._db.name), id="store")
        yield Chip("help", id="labels")

    def activate(self, tab: str) -> None:
        for name in TABS:
            self.query_one(f"#tab-{name}").set_class(name == tab, "active")


class Field(Input):
    """A part of the question, which takes effect as it is typed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "screen.step(1)", "more"),
        Binding("down", "screen.step(-1)", "less"),
        Binding("enter,escape", "screen.leave_field", "done", priority=True),
    ]

    def __init__(self, value: str, *, id: str) -> None:
        super().__init__(value, id=id, compact=True)
        self.cursor_blink = False


class QuestionBar(Container):
    HELP = (
        "Every screen answers this question, and follows it as you type.\n\n"
        "τ is the rate that the detector must keep up with: write a rate (500, 50k, 1kHz) or a period (2ms). "
        "The budget is the number of threads that the ECU can spare. In stream mode the p99 time of one "
        "sample must also fit within 1/τ; batch mode asks for throughput alone. An ECU profile projects the "
        "timings onto slower hardware, and projected figures carry a ~."
    )

    @dataclass
    class Typed(Message):
        field: str
        value: str

    def __init__(self, asked: Asked) -> None:
        super().__init__()
        self._asked = asked
        self._tau = 500.0

    def compose(self) -> ComposeResult:
        with Horizontal(id="first"):
            yield Chip("dataset", _field("Dataset", "d", text.ABSENT), id="dataset")
            yield Chip("edit('tau')", _field("Target τ", "t"), id="tau-name")
            yield Field(self._asked.tau, id="tau")
            yield Chip("edit('tau')", id="period")
            yield Chip("edit('threads')", _field("Thread budget", "b"), id="threads-name")
            yield Field(self._asked.threads, id="threads")
        with Horizontal(id="second"):
            yield Chip("mode", id="mode")
            yield Chip("ecu", id="ecu")
            yield Chip("limits", id="limits")
            yield Chip("own_rate", id="own-rate")
            yield Chip("host", id="host")

    def on_mount(self) -> None:
        self.show_asked(self._asked)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        # Keys that arrived together have already changed the field again.
        self.post_message(self.Typed(str(event.input.id), event.input.value))

    def step(self, direction: int) -> None:
        """τ moves along 1, 2, 5, 10; the budget moves by one."""
        tau, threads = self.query_one("#tau", Field), self.query_one("#threads", Field)
        if tau.has_focus:
            beyond = (rate for rate in _ROUND_RATES[::direction] if (rate - self._tau) * direction > 0)
            self._tau = next(beyond, self._tau)
            tau.value = text.rate(self._tau)
        elif threads.value.isdecimal():
            threads.value = str(max(1, int(threads.value) + direction))

    def show_asked(self, asked: Asked) -> None:
        limits = {
            "memory ≤ {}": asked.max_memory,
            "delay ≤ {}": asked.max_delay,
            "false alarms ≤ {}": asked.max_false_alarms,
            "coverage ≥ {}": asked.min_coverage,
            "alarm rate {}": asked.alarm_rate,
            "by {}": asked.rank_by.upper().replace("_", "-"),
        }
        active = [form.format(value) for form, value in limits.items() if value]
        summary = active[0] if len(active) == 1 else f"{len(active)} set" if active else "none"
        self._chip("mode", _field("Mode", "m", asked.mode))
        self._chip("ecu", _field("ECU", "u", Path(asked.ecu).stem if asked.ecu else "this host"))
        self._chip("limits", _field("Limits", "l", summary))

    def show_situation(self, situation: "Situation") -> None:
        grid, self._tau = situation.answer.grid, situation.answer.question.tau
        own = _field("Own rate", "o", f"{text.rate(grid.rate_hz)}/s") if grid.rate_hz else Content()
        self._chip("dataset", _field("Dataset", "d", grid.dataset.name))
        self._chip("period", plain(f"{text.rate(self._tau)}/s = {text.duration(1 / self._tau)}", MUTED))
        self._chip("own-rate", own)
        self._chip("host", _field("Host", "h", grid.host))

    def _chip(self, name: str, content: Content) -> None:
        chip = self.query_one(f"#{name}", Chip)
        chip.display = bool(content)
        chip.show(content)
