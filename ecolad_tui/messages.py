"""What a screen asks of the main screen, and the little that the screens share."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from engine.ladder.cells import Config
    from engine.selection.missing import MissingRuns
    from store.snapshot import RunSummary


@dataclass
class Shared:
    """`log` has the lines of the evaluations started here, and `highlighted` is Select's row."""

    log: list[str] = field(default_factory=list)
    highlighted: "Config | None" = None


@dataclass
class RunWanted(Message):
    missing: list["MissingRuns"]


class RetryWanted(Message):
    pass


@dataclass
class CheckWanted(Message):
    run: "RunSummary"


@dataclass
class ExportWanted(Message):
    run: "RunSummary"


@dataclass
class TrailWanted(Message):
    run_id: str
