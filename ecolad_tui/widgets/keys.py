"""The footer: as many of the focused pane's keys as fit, with help and quit always among them."""

from textual.app import RenderResult
from textual.binding import Binding
from textual.content import Content
from textual.events import Click
from textual.style import Style
from textual.widget import Widget

from ecolad_tui.theme import EXTRA, plain

_ALWAYS = ("app.help", "quit")
_GAP = Content("  ")


class KeyBar(Widget):
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> RenderResult:
        active = (found.binding for found in self.screen.active_bindings.values() if found.enabled)
        bindings: dict[str, Binding] = {}
        for binding in active:
            if binding.show:
                bindings.setdefault(binding.action, binding)
        ordered = sorted(bindings.values(), key=lambda binding: binding.group is EXTRA)
        labels = {binding.action: self._label(binding) for binding in ordered}
        room = self.size.width + len(_GAP)
        for action in sorted(labels, key=lambda action: action not in _ALWAYS):
            if (needed := labels[action].cell_length + len(_GAP)) <= room:
                room -= needed
            else:
                del labels[action]
        left = _GAP.join(label for action, label in labels.items() if action not in _ALWAYS)
        right = _GAP.join(labels[action] for action in _ALWAYS if action in labels)
        return left + " " * (self.size.width - left.cell_length - right.cell_length) + right

    def _label(self, binding: Binding) -> Content:
        label = plain(self.app.get_key_display(binding), "bold $primary") + f" {binding.description}"
        return label.stylize(Style.from_meta({"key": binding.key}))

    def on_click(self, event: Click) -> None:
        if pressed := event.style.meta.get("key"):
            self.app.simulate_key(pressed)
