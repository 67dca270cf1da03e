"""A few named fields, which are checked before the dialog closes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.events import DescendantFocus
from textual.widget import Widget
from textual.widgets import Input, Select, Static

from ecolad_tui.dialogs.basic import Dialog, entry, labelled
from ecolad_tui.fields import in_fields
from ecolad_tui.theme import plain
from store.errors import UserError

Typed = dict[str, str]


class FormField(NamedTuple):
    """`help` shows below while it has the focus, and `hint` within it while it is empty."""

    key: str
    title: str
    value: str = ""
    help: str = ""
    choices: Mapping[str, str] | None = None
    hint: str = ""

    def row(self, *more: Widget) -> Horizontal:
        if not self.choices:
            return labelled(self.title, entry(self.value, self.hint, id=self.key), *more)
        options = [(plain(label), value) for value, label in self.choices.items()]
        value = self.value if self.value in self.choices else options[0][1]
        return labelled(
            self.title, Select(options, value=value, allow_blank=False, compact=True, id=self.key)
        )


def typed_in(widget: Widget) -> Typed:
    fields: list[Input | Select[str]] = [*widget.query(Input), *widget.query(Select)]
    return {str(field.id): str(field.value).strip() for field in fields}


class Form(Dialog[Typed]):
    """`check` raises UserError for what cannot be accepted."""

    def __init__(
        self,
        title: str,
        fields: Sequence[FormField],
        verb: str,
        check: Callable[[Typed], object],
        lead: str = "",
    ) -> None:
        super().__init__()
        self._heading, self._fields, self._verb, self._check, self._lead = title, fields, verb, check, lead

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, f"tab next · enter {self._verb.lower()} · esc cancel"):
            if self._lead:
                yield Static(plain(self._lead), classes="lead")
            yield from (field.row() for field in self._fields)
            yield Static(classes="hint")
            yield Static(id="problem")
            yield self.buttons(self._verb)

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if field := next((field for field in self._fields if field.key == event.widget.id), None):
            self.query_one(".hint", Static).update(plain(field.help and f"{field.title}: {field.help}."))

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        try:
            self._check(typed := typed_in(self))
        except UserError as error:
            self.query_one("#problem", Static).update(plain(in_fields(error)))
        else:
            self.dismiss(typed)
