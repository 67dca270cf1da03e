"""The application: themes, help, the command palette and quitting. The work is in `MainScreen`."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen

from ecolad_tui import background, calls
from ecolad_tui.dialogs.basic import Confirm, Reader
from ecolad_tui.main_screen import MainScreen
from ecolad_tui.remembered import recall, remember
from ecolad_tui.theme import DARK, LIGHT, key, lines, plain
from store.errors import UserError


class EcoladApp(App[UserError]):
    """Exits with an error if a preset names a dataset or host that the store does not have.

    `detectors` are those that the demo and added recordings are evaluated with; empty means the defaults.
    """

    TITLE = "ecolad"
    CSS_PATH = "app.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (130, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (36, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        key("q", "quit", "Quit", "quit"),
        key("ctrl+p", "command_palette", "Search all commands", "commands", extra=True),
        key("ctrl+t", "other_theme", "Switch between dark and light"),
    ]

    def __init__(
        self,
        db: Path,
        presets: Mapping[str, str] | None = None,
        demo: bool = False,
        detectors: tuple[str, ...] = (),
    ) -> None:
        super().__init__()
        # Anything that moves on its own would take time from the timed passes.
        self.animation_level = "none"
        presets = presets or {}
        form, theme = self._remembered = recall(db)
        # A profile brings its own thread budget and host, which a flag for either would contradict.
        if "ecu" in presets:
            form = {**form, "threads": "", "host": ""}
        elif any(presets.get(key, form.get(key)) != form.get(key) for key in ("threads", "host")):
            form = {**form, "ecu": ""}
        for own in (DARK, LIGHT):
            self.register_theme(own)
        self.theme = LIGHT.name if theme == LIGHT.name else DARK.name
        required_flags = frozenset(() if demo else presets.keys() & {"dataset", "host"})
        self.main = MainScreen(db, {**form, **presets}, required_flags, demo, detectors)

    def get_default_screen(self) -> Screen[Any]:
        return self.main

    def on_mount(self) -> None:
        # Not just on quitting: a terminal window is as often simply closed.
        self.set_interval(2, self._remember)

    def on_unmount(self) -> None:
        for queue in background.QUEUES:
            queue.drop_waiting()
        calls.cancel()
        self._remember()

    def _remember(self) -> None:
        if self.main.state and (current := (self.main.state.form, self.theme)) != self._remembered:
            self._remembered = current
            remember(self.main.db, *current)

    async def action_quit(self) -> None:
        if not self.main.progress.active or self.screen.id == "quitting":
            self.exit()
            return
        question = (
            "An evaluation is running. Quitting stops it; finished runs are kept, and it can be resumed."
        )
        confirm = Confirm("Quit?", question, "Quit")
        confirm.id = "quitting"
        self.push_screen(confirm, lambda sure: self.exit() if sure else None)

    def action_other_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        panes = self.main.focused.ancestors_with_self if self.main.focused else []
        about = next((about for pane in panes if (about := getattr(pane, "HELP", None))), "")
        keys = (
            Content.assemble(plain(f"{self.get_key_display(binding):>6}  ", "bold $primary"), plain(summary))
            for summary, (_, binding) in self._commands().items()
        )
        self.push_screen(Reader("Help", lines(plain(about), plain("\nKeys", "bold"), *keys)))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is self.main:
            for summary, (node, binding) in self._commands().items():
                action = partial(self.run_action, binding.action, node)
                yield SystemCommand(summary, f"Key: {self.get_key_display(binding)}", action)

    def _commands(self) -> dict[str, tuple[Any, Binding]]:
        """What can be done now, by its summary: the focused pane's own keys first."""
        commands: dict[str, tuple[Any, Binding]] = {}
        for node, binding, enabled, _ in self.main.active_bindings.values():
            if enabled and binding.tooltip:
                commands.setdefault(binding.tooltip, (node, binding))
        return commands
