"""Every fault and every false alarm of one configuration. The app imports this, so it stays light."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    CAUGHT = "caught"
    MISSED = "missed"
    FALSE = "false alarm"


@dataclass(frozen=True)
class AlarmEntry:
    """Rows `start` to `stop - 1` of an entity's test part, `start_s` into its recording.

    A fault's `kind`, `signal` and `strength` are known if it was injected. `scores_blob` has its scores, and
    `peak` is the highest of them.
    """

    entity: str
    outcome: Outcome
    start: int
    stop: int
    start_s: float | None
    seconds: float | None
    threshold: float
    peak: float | None
    suspects: tuple[str, ...]
    scores_blob: str
    rows_to_detect: int | None = None
    kind: str = ""
    signal: str = ""
    strength: float | None = None


@dataclass(frozen=True)
class TradeOff:
    """What the threshold for one `budget` does on the test part."""

    budget: float
    false_alarms: float
    caught_share: float | None


@dataclass(frozen=True)
class AlarmLog:
    """`chosen` is the trade-off that the entries are of. Rates are `per` hour or 1,000 rows.

    With `rough_suspects` the question is about C that names its suspects by another rule than these.
    """

    label: str
    per: str
    entries: list[AlarmEntry]
    chosen: TradeOff
    curve: list[TradeOff]
    rough_suspects: bool = False
