"""The two ways to ask for a threshold: by a false-alarm budget, or by a share of validation rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from store.errors import UserError
from store.records import Alarms

DEFAULT_BUDGET = 1.0
ALARM_RATES = (0.01, 0.001, 0.0001)
"""The rates for which runs store their alarms."""
_ROWS_WITHOUT_CLOCK = 1000
_LONG_ALARM_S, _LONG_ALARM_ROWS = 60, 100


@dataclass(frozen=True)
class AlarmSetting:
    """`budget` is false alarms per hour, or per 1,000 rows without a clock.

    A `rate` sets the threshold instead.
    """

    budget: float = DEFAULT_BUDGET
    rate: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.budget < math.inf:
            raise UserError(
                f"--max-false-alarms must be above 0, not {self.budget:g}: no recording can show a "
                "rate of none.",
                "Give a small number, such as 0.1 an hour, which takes 30 hours to show.",
            )
        if self.rate is not None and not 0 <= self.rate < 1:
            raise UserError(f"--alarm-rate is a share of rows, at least 0 and below 1, not {self.rate:g}.")

    @classmethod
    def of(cls, budget: float | None, rate: float | None) -> AlarmSetting:
        return cls(DEFAULT_BUDGET if budget is None else budget, rate)

    def point_on(self, curve: Sequence[Alarms], rows_per_unit: float) -> Alarms | None:
        """The last that the budget allows; the strictest if the validation part is too short for any."""
        allowed = [point for point in curve if (point.budget or 0) <= self.budget / rows_per_unit]
        return allowed[-1] if allowed else next(iter(curve), None)


def rows_per_unit(rate_hz: float | None) -> float:
    """The rows in the stretch that a budget is for."""
    return 3600 * rate_hz if rate_hz else _ROWS_WITHOUT_CLOCK


def unit_name(rate_hz: float | None) -> str:
    return "hour" if rate_hz else "1,000 rows"


def long_alarm_rows(rate_hz: float | None) -> int:
    """An alarm counts again for each such stretch that it stays on, or an endless one would be rare."""
    return max(_LONG_ALARM_ROWS, round(_LONG_ALARM_S * (rate_hz or 0)))
