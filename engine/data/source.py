"""Where a dataset comes from and how to read it: all that is needed to read it again."""

from dataclasses import dataclass, field
from enum import StrEnum

DEMO, DEMO_FLEET = DEMOS = "demo", "demo-fleet"
FEWEST_RECORDINGS = 4
"""Of a fleet."""
IN_MEMORY = "<memory>"
"""The path of a dataset that was given as a frame or an array, and so cannot be read again."""


class Fit(StrEnum):
    PER_ENTITY = "per-entity"
    POOLED = "pooled"
    FLEET = "fleet"


class LabelOrigin(StrEnum):
    GIVEN = "given"
    INJECTED = "injected"
    SYNTHETIC = "synthetic"
    NONE = "none"

    @property
    def adjective(self) -> str:
        """As in "labelled faults"."""
        return "labelled" if self is LabelOrigin.GIVEN else self.value


@dataclass(frozen=True)
class ReadOptions:
    """The reading flags of `engine run` and `engine inspect`. Paths are absolute.

    Each item of `unit` is `SIGNAL=UNIT`.
    """

    train: str | None = None
    split: float | None = None
    label: str | None = None
    labels: str | None = None
    time: str | None = None
    signals: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    dbc: tuple[str, ...] = ()
    rate: float | None = None
    inject: bool = False
    inject_seed: int = 0
    fit: Fit = Fit.PER_ENTITY
    time_unit: str | None = None
    unit: tuple[str, ...] = ()
    healthy: tuple[str, ...] = ()
    skip_bad: bool = False
    split_seed: int = 0

    @property
    def given(self) -> dict[str, object]:
        """The options that differ from their defaults."""
        defaults = vars(ReadOptions())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}


@dataclass(frozen=True)
class Source:
    """An absolute path to a file or folder, one of `DEMOS`, or `IN_MEMORY`."""

    path: str
    options: ReadOptions = field(default_factory=ReadOptions)
