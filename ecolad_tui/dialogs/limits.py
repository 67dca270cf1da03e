"""The limits of the question, other than speed."""

from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Select, Static

from ecolad_tui.asked import Asked
from ecolad_tui.dialogs.asking import Dialog, entry, labelled
from ecolad_tui.look import plain
from ecolad_tui.posing import pose
from engine import text
from engine.measure.alarms import ALARM_RATES, DEFAULT_ALARM_RATE
from engine.selection.capacity import false_alarm_unit
from engine.selection.grid import Grid
from engine.selection.question import Metric
from store.errors import UserError


class Limits(Dialog[Asked]):
    def __init__(self, asked: Asked, grid: Grid) -> None:
        super().__init__()
        self._asked = asked
        rates = ", ".join(map(text.percent, ALARM_RATES))
        self._fields = {
            "max_memory": ("Most memory", "such as 8MB"),
            "max_delay": ("Longest delay", "rows, or a time such as 50ms"),
            "max_false_alarms": ("Most false alarms", f"per {false_alarm_unit(grid)}"),
            "min_coverage": ("Least coverage", "share of entities; 100% if empty"),
            "alarm_rate": ("Alarm threshold", f"{rates}; {text.percent(DEFAULT_ALARM_RATE)} if empty"),
        }

    def compose(self) -> ComposeResult:
        metrics = [(metric.label, "" if metric is Metric.AUC_PR else metric.value) for metric in Metric]
        current = self._asked.rank_by if self._asked.rank_by in dict(metrics).values() else ""
        with self.frame("Limits", "tab next · enter apply · esc cancel"):
            for field, (name, hint) in self._fields.items():
                yield labelled(
                    name, entry(getattr(self._asked, field), id=field), Static(hint, classes="hint")
                )
            with Horizontal(classes="entry"):
                yield Static("Rank by", classes="name")
                yield Select(metrics, value=current, allow_blank=False, compact=True)
            yield Static(id="problem")
            yield self.buttons("Apply")

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        typed = {str(field.id): field.value.strip() for field in self.query(Input)}
        asked = replace(self._asked, rank_by=str(self.query_one(Select).value), **typed)
        try:
            pose(replace(asked, tau=Asked.tau, threads=Asked.threads, ecu=""))
        except UserError as error:
            self.query_one("#problem", Static).update(plain(error))
        else:
            self.dismiss(asked)
