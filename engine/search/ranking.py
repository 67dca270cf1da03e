"""How good a search's trials are, and which of them meet the test part."""

import math
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.ladder.cells import NO_OVERRIDES, Config
from engine.search import space
from store.records import EntityRecord, Trial, TrialOutcome

_PRICE_OF_CYCLES = 0.03
"""To be looked into, twice the cycles have to buy 2% of quality."""
_PRICE_OF_SMOOTHING = 0.03
"""So has twice the smoothing. It blurs short faults, and the faults at hand may be longer than real ones."""
_AS_GOOD = 0.99
_FEWEST_TO_MODEL, _MOST_TO_MODEL = 6, 150
_LENGTH_SCALE = 2.0
"""In natural logarithms of the parameters: over a factor of about 7, quality may take another course."""


def merit(trial: Trial) -> float:
    """A share of faults moves in steps, so AUC-PR has a small say."""
    return (trial.value or 0) + 0.1 * (trial.auc_pr or 0)


class Ranking:
    """The trials that have a result, in `best_first` order by their worth.

    Of many noisy trials the best is mostly the luckiest. So a trial's `expected` merit is what a Gaussian
    process makes of it and of the others of its detector, and stays its own where they show no noise.
    """

    def __init__(self, trials: Iterable[Trial], entity: EntityRecord) -> None:
        self._families: dict[tuple[str, str], list[Trial]] = {}
        for trial in sorted(trials, key=lambda trial: trial.number):
            if trial.outcome is TrialOutcome.OK:
                self._families.setdefault((trial.detector, trial.runtime), []).append(trial)
        self._expected = {
            trial.number: own
            for family in self._families.values()
            for trial, own in zip(family, _expected_of(family, entity).tolist(), strict=True)
        }
        good = (trial for family in self._families.values() for trial in family)
        self.best_first = sorted(good, key=lambda trial: (-self.worth(trial), trial.number))

    def expected(self, trial: Trial) -> float:
        return float(self._expected.get(trial.number, 0))

    def worth(self, trial: Trial) -> float:
        return float(self.expected(trial) / (trial.cycles or 1) ** _PRICE_OF_CYCLES)

    @property
    def leaders(self) -> list[Trial]:
        """The best of each detector and runtime, best first."""
        return sorted((max(each, key=self.worth) for each in self._families.values()), key=self.worth)[::-1]

    @property
    def finalists(self) -> list[Trial]:
        """Its choice, which is the cheapest that is as good as the best; that best; and one more.

        That is the cheapest that is as good as the best rung, or else another detector's best.
        """
        if not self.best_first:
            return []
        best = max(self.best_first, key=self.expected)
        rungs = [trial for trial in self.best_first if trial.overrides == NO_OVERRIDES]
        choice = self._cheapest_like(best)
        third = self._cheapest_like(max(rungs, key=self.expected, default=best))
        if not choice.cycles:
            third = next((each for each in self.leaders if each.detector != choice.detector), choice)
        return list({trial.number: trial for trial in (choice, best, third)}.values())

    def _cheapest_like(self, other: Trial) -> Trial:
        as_good = (each for each in self.best_first if self.expected(each) >= _AS_GOOD * self.expected(other))
        return min(as_good, key=lambda trial: trial.cycles or 0)


def _expected_of(family: Sequence[Trial], entity: EntityRecord) -> NDArray[np.float64]:
    values = [space.values_of(Config.of_trial(trial), entity) for trial in family]
    smoothing = np.array([each.get(space.SMOOTH, 1) for each in values], np.float64)
    merits = _without_noise(np.array([merit(trial) for trial in family]), _places(values))
    return merits / smoothing**_PRICE_OF_SMOOTHING


def _without_noise(merits: NDArray[np.float64], places: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(merits) < _FEWEST_TO_MODEL:
        return merits
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    # The work grows with the cube of the trials, and those far from the best do not matter.
    near = np.argsort(np.square(places - places[merits.argmax()]).sum(axis=1), kind="stable")[:_MOST_TO_MODEL]
    kernel = kernels.ConstantKernel() * kernels.Matern(_LENGTH_SCALE, "fixed", nu=2.5) + kernels.WhiteKernel(
        0.1
    )
    with warnings.catch_warnings(action="ignore"):
        process = GaussianProcessRegressor(kernel, normalize_y=True).fit(places[near], merits[near])
    merits[near] = process.predict(places[near])
    return merits


def _places(values: Sequence[space.Values]) -> NDArray[np.float64]:
    """`[trial, axis]`: an axis for each number, in logarithms, and one for each of the other choices."""
    axes = list[Sequence[float]]()
    for column in ([each[key] for each in values] for key in values[0]):
        if all(type(value) in (int, float) and value >= 0 for value in column):
            least = min(filter(None, column), default=1)
            axes.append([math.log(value or least / 2) for value in column])
        else:
            axes += [[value == choice for value in column] for choice in dict.fromkeys(column)]
    return np.array(axes, np.float64).T
