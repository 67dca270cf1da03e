"""What so many false alarms in so many hours say about a monitor, and whether that makes it ready."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine import text

Floats = NDArray[np.float64]

# Normal quantiles, a little wide so that the approximation below errs on the safe side.
Z_95, Z_90 = 1.66, 1.30
_PRIOR_DISPERSION, _PRIOR_WEIGHT = 2.0, 2.0
"""Few recordings cannot show how much alarms cluster, so two more are assumed in which they come in pairs."""


LEAST_CAUGHT = 0.2
BUDGETS_TO_SHOW = 3
"""With no false alarm in 3 ÷ budget hours, a Poisson rate is within the budget with 95% confidence."""


class Readiness(StrEnum):
    READY = "ready"
    UNPROVEN = "unproven"
    NOT_READY = "not-ready"


@dataclass(frozen=True)
class Evidence:
    """Rates and `exposure` are in hours if it is `clocked`, and otherwise in thousands of rows.

    `exposure` and the bounds are None where the distinct healthy rows are not known.
    """

    budget: float
    clocked: bool
    whole_recordings: bool
    count: int
    rate: float
    exposure: float | None
    lower: float | None
    upper: float | None
    caught: int
    faults: int

    @property
    def hours(self) -> float | None:
        return self.exposure if self.clocked else None

    @property
    def caught_share(self) -> float | None:
        return self.caught / self.faults if self.faults else None

    @property
    def readiness(self) -> Readiness:
        if (self.lower or 0) > self.budget or self.caught < LEAST_CAUGHT * self.faults:
            return Readiness.NOT_READY
        shown = self.whole_recordings and (self.exposure or 0) * self.budget >= BUDGETS_TO_SHOW
        return Readiness.READY if shown and self.faults and self.rate <= self.budget else Readiness.UNPROVEN

    @property
    def false_alarms(self) -> str:
        rate = self.per(self.rate)
        if self.exposure is None:
            return f"{rate} in false alarms, on copies of the same rows"
        where = "unseen driving" if self.clocked else "unseen recordings"
        where = where if self.whole_recordings else "recordings that it was also trained on"
        found = f"{text.count(self.count, 'false alarm')} in {self.stretch(self.exposure)} of {where}"
        return f"{found}: {rate}, at most {text.number(self.upper)} (95%)"

    @property
    def lacking(self) -> str:
        """Why it is not ready, and what would settle it; empty if it is."""
        budget, found = f"the budget of {self.per(self.budget)}", []
        if (self.lower or 0) > self.budget:
            found.append(
                f"its false alarms are over {budget} beyond chance (at least {text.number(self.lower)})"
            )
        if self.caught < LEAST_CAUGHT * self.faults:
            found.append(f"it catches only {text.percent(self.caught_share)} of the faults, under a fifth")
        needed = BUDGETS_TO_SHOW / self.budget
        if not self.whole_recordings:
            found.append(
                f"showing {budget} takes at least {self.stretch(needed)} of whole recordings that it was not "
                "trained on: give a folder of drives with --fit fleet, or others as --train"
            )
        elif (short := needed - (self.exposure or 0)) > 0:
            found.append(
                f"showing {budget} takes {self.stretch(needed)} of test recordings, "
                f"{self.stretch(short)} more"
            )
        elif self.rate > self.budget >= (self.lower or 0):
            more = self.stretch(self.exposure or needed)
            found.append(f"it is over {budget}, but within chance: another {more} would help to settle it")
        if not self.faults:
            found.append("nothing shows that it catches faults: add --labels, or --inject")
        return "; ".join(found)

    def per(self, rate: float) -> str:
        return f"{text.number(rate)} {'an hour' if self.clocked else 'per 1,000 rows'}"

    def stretch(self, exposure: float) -> str:
        return stretch(exposure, self.clocked)


def stretch(exposure: float, clocked: bool) -> str:
    return text.duration(3600 * exposure) if clocked else f"{1000 * exposure:,.0f} rows"


def most_expected(count: ArrayLike, z: float = Z_95) -> Floats:
    """The one-sided upper bound on the mean of a Poisson count."""
    return _gamma_quantile(np.asarray(count, dtype=np.float64) + 1, z)


def bounds(counts: Floats, exposure: Floats) -> tuple[Floats, Floats]:
    """The one-sided 95% lower and upper bounds on the rate, from recordings along the last axis.

    Alarms cluster by recording. So the counts are taken as Poisson in clusters, whose size is how much more
    the recordings differ than chance would have it. NaN where there is no exposure.
    """
    seen = exposure > 0
    total, hours = np.where(seen, counts, 0).sum(axis=-1), np.where(seen, exposure, 0).sum(axis=-1)
    hours = np.where(hours > 0, hours, np.nan)
    expected = np.where(seen & (total > 0)[..., None], (total / hours)[..., None] * exposure, np.nan)
    pearson, freedom = np.nansum((counts - expected) ** 2 / expected, axis=-1), seen.sum(axis=-1) - 1
    freedom = np.where(total > 0, freedom, 0)
    cluster = np.maximum(1, (pearson + _PRIOR_WEIGHT * _PRIOR_DISPERSION) / (freedom + _PRIOR_WEIGHT))
    # The size of a cluster is itself an estimate, which widens the quantile as Student's t does.
    z = np.where(total > 0, Z_95 * (1 + (Z_95**2 + 1) / (2 * (freedom + _PRIOR_WEIGHT))), Z_95)
    lower = np.where(total > 0, _gamma_quantile(np.maximum(total / cluster, 1e-9), -z), 0)
    return cluster * lower / hours, cluster * _gamma_quantile(total / cluster + 1, z) / hours


def _gamma_quantile(shape: Floats, z: float | Floats) -> Floats:
    """By Wilson and Hilferty's cube, which spares selection the import of SciPy."""
    return np.asarray(shape * np.maximum(1 - 1 / (9 * shape) + z / (3 * np.sqrt(shape)), 0) ** 3)
