"""What stands in for the screens while there is nothing to answer from."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from ecolad_tui.fields import in_fields
from ecolad_tui.theme import MUTED, key, lines, plain
from store.errors import UserError


class Notice(Vertical, can_focus=True):
    HELP = (
        "ecolad picks an anomaly detector for an ECU: first what is fast enough, then what is best.\n\n"
        "Evaluate the demo or add a recording. Results appear as they land, also from an `engine run` "
        "in another terminal."
    )

    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "demo", "Evaluate the demo", "demo")]
    _offering = False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._offering

    def compose(self) -> ComposeResult:
        yield Static(plain("Opening the store…", MUTED))

    async def action_demo(self) -> None:
        await self.screen.run_action("demo")

    def offer_demo(self) -> None:
        offers = (
            ("enter", "demo", "Evaluate the demo", "what fits an S32K144, on a synthetic car"),
            ("a", "add", "Add a recording", "CAN log, MDF4, CSV, Parquet or a folder"),
        )
        self._show(
            plain("Which anomaly detector fits your ECU?", "bold $primary"),
            plain("\nThis store has no results yet.\n"),
            *(
                Content.assemble(
                    plain(f"{key:>5}  ", "bold $primary"),
                    Content.from_markup(f"[b @click=screen.{action}]{title}[/]"),
                    plain(" " * (20 - len(title)) + remark, MUTED),
                )
                for key, action, title, remark in offers
            ),
            offering=True,
        )

    def wait_for_data(self) -> None:
        self._show(plain("Reading the data…", "bold"), plain("\nResults appear here as they land.", MUTED))

    def explain(self, error: UserError, way_on: str) -> None:
        self._show(
            plain(in_fields(error.problem), "bold $error"),
            plain(f"\n{in_fields(error.remedy)}\n"),
            plain(way_on, MUTED),
        )

    def _show(self, *parts: Content, offering: bool = False) -> None:
        self._offering = offering
        self.refresh_bindings()
        self.query_one(Static).update(lines(*parts))
