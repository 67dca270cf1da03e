"""The limits of the question, other than speed."""

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.events import DescendantFocus
from textual.widgets import Input, Select, Static

from ecolad_tui.dialogs.basic import Dialog, entry, labelled
from ecolad_tui.theme import plain
from engine.results.profiles import ecu_of
from engine.selection.form import OPTIONS, QuestionForm, parse_question
from engine.selection.question import Metric
from store.errors import UserError

_IN_THE_BAR = ("dataset", "host", "tau", "threads", "mode", "ecu")
LIMITS = [option for key, option in OPTIONS.items() if key not in _IN_THE_BAR]
_RANK_BY = OPTIONS["rank_by"]


class Limits(Dialog[QuestionForm]):
    def __init__(self, form: QuestionForm) -> None:
        super().__init__()
        self._form = form

    def compose(self) -> ComposeResult:
        metrics = {"": "AUC-PR, or faults caught under a budget"} | {
            metric.value: metric.label for metric in Metric
        }
        current = self._form.get(_RANK_BY.key, "")
        with self.frame("Limits", "tab next · enter apply · esc cancel"):
            for option in (option for option in LIMITS if option is not _RANK_BY):
                yield labelled(option.title, entry(self._form.get(option.key, ""), id=option.key))
            with Horizontal(classes="entry"):
                yield Static(_RANK_BY.title, classes="name")
                choices = [(label, value) for value, label in metrics.items()]
                yield Select(
                    choices,
                    value=current if current in metrics else "",
                    allow_blank=False,
                    compact=True,
                    id=_RANK_BY.key,
                )
            yield Static(classes="hint")
            yield Static(id="problem")
            yield self.buttons("Apply")

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if option := OPTIONS.get(event.widget.id or ""):
            self.query_one(".hint", Static).update(plain(f"{option.title}: {option.help}."))

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        typed = {str(field.id): field.value.strip() for field in self.query(Input)}
        typed[_RANK_BY.key] = str(self.query_one(Select).value)
        try:
            parse_question(typed, ecu_of(self._form))
        except UserError as error:
            self.query_one("#problem", Static).update(plain(_with_titles(error)))
        else:
            self.dismiss(typed)


def _with_titles(error: UserError) -> str:
    message = error.message
    for option in LIMITS:
        message = message.replace(option.flag, option.title)
    return message
