"""Where a dataset comes from and how to read it: all that is needed to read it again."""

from dataclasses import dataclass, field
from enum import StrEnum

DEMO = "demo"


class Fit(StrEnum):
    PER_ENTITY = "per-entity"
    POOLED = "pooled"


class LabelOrigin(StrEnum):
    GIVEN = "given"
    INJECTED = "injected"
    SYNTHETIC = "synthetic"
    NONE = "none"


@dataclass(frozen=True)
class ReadOptions:
    """The reading flags of `engine run` and `engine inspect`. Paths are absolute."""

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

    @property
    def given(self) -> dict[str, object]:
        """The options that differ from their defaults."""
        defaults = vars(ReadOptions())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}


@dataclass(frozen=True)
class Source:
    """An absolute path to a file or folder, or `demo`."""

    path: str
    options: ReadOptions = field(default_factory=ReadOptions)
