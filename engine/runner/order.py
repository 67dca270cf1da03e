"""What to run, and how far it has come. The app imports this, so it stays light."""

from dataclasses import dataclass, field

from engine.data.source import Source
from engine.ladder.cells import Cell
from engine.ladder.request import Request

DEFAULT_TIMEOUT_S = 3600.0


@dataclass(frozen=True)
class Order:
    """Exact `cells` of stored datasets, or else the `request` on `sources`.

    Without sources the request is for all the store's datasets, or for the demo if it has none.
    """

    db: str
    sources: tuple[Source, ...] = ()
    name: str | None = None
    request: Request = field(default_factory=Request)
    cells: tuple[Cell, ...] = ()
    retry: bool = False
    timeout_s: float = DEFAULT_TIMEOUT_S


@dataclass(frozen=True)
class Progress:
    """`done` includes the `failed`. `message` is a line worth keeping, or empty."""

    done: int
    total: int
    failed: int
    left_s: float
    activity: str = ""
    message: str = ""
