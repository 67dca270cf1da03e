"""How long a search goes on, and where. The app imports this, so it stays light."""

import math
from dataclasses import dataclass

from engine.selection.quantities import parse_period

DEFAULT_BUDGET = "10min"


@dataclass(frozen=True)
class SearchOptions:
    """With `trials` and no `budget`, time is no limit."""

    budget: str | None = None
    trials: int | None = None
    seed: int = 0
    detectors: tuple[str, ...] = ()
    scheduler: str | None = None
    random: bool = False

    @property
    def budget_s(self) -> float:
        return (
            math.inf
            if self.trials and self.budget is None
            else parse_period(DEFAULT_BUDGET if self.budget is None else self.budget)
        )
