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

from ecolad_tui.fields import LIMITS
from ecolad_tui.theme import MUTED, plain
from engine import text
from engine.selection.form import QuestionForm

if TYPE_CHECKING:
    from engine.display.answer import Answer

TABS = ("select", "pareto", "sweep", "ladder", "runs", "audit", "alarms")
_LABELS = {"injected": "injected faults", "synthetic": "synthetic data", "none": "no labels"}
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

    def show_labels(self, origin: str) -> None:
        """What must be said about the labels wherever a quality is shown."""
        chip = self.query_one("#labels", Chip)
        chip.display = origin in _LABELS
        chip.show(plain(_LABELS.get(origin, "")))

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
        "τ is the rate that the detector must keep up with: write a rate (500, 50k, 1kHz) or a period "
        "(2ms). Empty, it is the recording's own rate. The budget is the number of threads that the ECU "
        "can spare. In stream mode the p99 time of one sample must also fit within 1/τ; batch mode asks "
        "for throughput alone. An ECU profile projects the timings onto slower hardware, and projected "
        "figures carry a ~."
    )

    @dataclass
    class Typed(Message):
        field: str
        value: str

    def __init__(self, form: QuestionForm) -> None:
        super().__init__()
        self._form = form
        self._tau, self._threads = 500.0, 1

    def compose(self) -> ComposeResult:
        with Horizontal(id="first"):
            yield Chip("dataset", _field("Dataset", "d", text.ABSENT), id="dataset")
            yield Chip("edit('tau')", _field("Target τ", "t"), id="tau-name")
            yield Field(self._form.get("tau", ""), id="tau")
            yield Chip("edit('tau')", id="period")
            yield Chip("edit('threads')", _field("Thread budget", "b"), id="threads-name")
            yield Field(self._form.get("threads", ""), id="threads")
        with Horizontal(id="second"):
            yield Chip("mode", id="mode")
            yield Chip("ecu", id="ecu")
            yield Chip("limits", id="limits")
            yield Chip("own_rate", id="own-rate")
            yield Chip("host", id="host")

    def on_mount(self) -> None:
        self.show_form(self._form)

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
        else:
            self._threads = max(1, self._threads + direction)
            threads.value = str(self._threads)

    def show_form(self, form: QuestionForm) -> None:
        active = [f"{option.title.lower()} {form[option.key]}" for option in LIMITS if form.get(option.key)]
        summary = active[0] if len(active) == 1 else f"{len(active)} set" if active else "none"
        self._chip("mode", _field("Mode", "m", form.get("mode") or "stream"))
        self._chip("ecu", _field("ECU", "u", Path(form["ecu"]).stem if form.get("ecu") else "this host"))
        self._chip("limits", _field("Limits", "l", summary))

    def show_answer(self, answer: "Answer") -> None:
        question, rate = answer.question, answer.matrix.rate_hz
        self._tau, self._threads = question.tau, question.threads
        for name, shown in (("tau", text.rate(question.tau)), ("threads", str(question.threads))):
            if not (field := self.query_one(f"#{name}", Field)).value:
                field.placeholder = shown
        self._chip("dataset", _field("Dataset", "d", question.dataset))
        self._chip("period", plain(f"{text.rate(self._tau)}/s = {text.duration(1 / self._tau)}", MUTED))
        self._chip("own-rate", _field("Own rate", "o", f"{text.rate(rate)}/s") if rate else Content())
        self._chip("host", _field("Host", "h", question.host))

    def _chip(self, name: str, content: Content) -> None:
        chip = self.query_one(f"#{name}", Chip)
        chip.display = bool(content)
        chip.show(content)
