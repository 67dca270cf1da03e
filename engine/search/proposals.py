"""Which configuration to try next.

It depends only on the seed, the trial's number and the trials before it.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution

from engine.detectors import registry
from engine.detectors.spec import Role
from engine.ladder.cells import Config
from engine.ladder.tiers import LADDER_SCALES
from engine.search import space
from engine.search.goal import Goal
from engine.search.head_start import HeadStart
from engine.search.ranking import Ranking, merit
from engine.search.space import ALONE, INT8, LEAD, PARTNER, SMOOTH, Values
from store.records import Trial, TrialOutcome

_CONTENDERS, _CONTENDING = 3, 0.6
_FURTHEST_FACTOR, _SHARPNESS = 2.5, 12
_PARTNERED = 0.2
_DRAWS = 30


@dataclass(frozen=True)
class Proposer:
    """It goes by the `known` trials, and repeats none that was `started`."""

    goal: Goal
    start: HeadStart
    known: Sequence[Trial]
    started: Sequence[Config]

    def next(self) -> Config | None:
        """None if there is nothing to try until more is known."""
        rng = np.random.default_rng([self.goal.seed, len(self.started)])
        planned = self._random(rng) if self.goal.random else self._planned(rng)
        taken = {self._model(config) for config in self.started}
        return next((config for config in planned if self._model(config) not in taken), None)

    def _model(self, config: Config) -> tuple[object, ...]:
        return tuple(sorted(self._values(config).items()))

    def _values(self, config: Config) -> Values:
        return space.values_of(config, self.goal.entities[0])

    def _config(self, values: Values) -> Config:
        return space.config_of(values, self.goal.entities[0])

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self.known, self.goal.entities[0])

    @property
    def _good(self) -> list[Trial]:
        return self._ranking.best_first

    @cached_property
    def _contenders(self) -> dict[str, Trial]:
        """Each detector's best trial on its own, of those that come near the best of all."""
        best: dict[str, Trial] = {}
        for trial in self._good:
            if trial.detector in self.goal.detectors and merit(trial) >= _CONTENDING * merit(self._good[0]):
                best.setdefault(trial.detector, trial)
        return dict(list(best.items())[: _CONTENDERS + 1])

    def _planned(self, rng: np.random.Generator) -> Iterator[Config]:
        yield from self._rungs()
        if not self._good:
            yield from self._smaller_than_the_ladder()
            return
        yield from self._obvious_moves()
        yield from (self._sampled(rng) for _ in range(_DRAWS))

    def _rungs(self) -> Iterator[Config]:
        """Each detector's best rung that fits, down to those that the ladder has shown to be far behind."""
        merits, results = self.start.merits, {Config.of_trial(trial): trial for trial in self.known}
        settled = [
            config
            for config in self.started
            if config not in results or results[config].glance or results[config].value
        ]
        fitting = [merits[config] for config in map(Config.of_trial, self._good) if config in merits]
        names = {config.detector for config in settled}
        for rung in self.start.rungs:
            own = [each for config, each in results.items() if config.detector == rung.detector]
            too_large = any(
                each.outcome is TrialOutcome.OVER_LIMIT and each.scale <= rung.scale for each in own
            )
            behind = rung in merits and (
                len(fitting) >= _CONTENDERS or merits[rung] < _CONTENDING * max(fitting, default=0)
            )
            if rung.detector not in names and not too_large and not behind:
                yield rung

    def _smaller_than_the_ladder(self) -> Iterator[Config]:
        for scale in (1 / 16, 1 / 64):
            yield from (self._config(self._values(Config(name, scale=scale))) for name in self.goal.detectors)

    def _obvious_moves(self) -> Iterator[Config]:
        """From the best rungs: trained in full at every size, smoothed, and together."""
        rungs = [
            trial for trial in self._good if trial.overrides == "{}" and trial.detector in self._contenders
        ]
        firsts = {trial.detector: self._values(Config.of_trial(trial)) for trial in reversed(rungs)}
        ranked = [firsts[name] for name in dict.fromkeys(trial.detector for trial in rungs)]
        for at, values in enumerate(ranked[:_CONTENDERS]):
            detector = registry.find(values[LEAD])
            training = {
                f"{detector.name}.{p.name}": p.default
                for p in detector.params
                if p.name == "steps" and p.role is Role.WORK
            }
            for scale in LADDER_SCALES[:1:-1] if not at else ():
                smaller = self._values(Config(detector.name, scale=scale))
                yield self._config(smaller | training | {INT8: values[INT8]})
            yield from (self._config(values | {SMOOTH: rows}) for rows in ((3, 12) if not at else (8,)))
            if at:
                yield self._config(
                    values | ranked[0] | {PARTNER: detector.name, INT8: values[INT8] or ranked[0][INT8]}
                )

    def _sampled(self, rng: np.random.Generator) -> Config:
        """A family by how good its best is, and then Optuna's parameters for it, about those of that best."""
        leaders = self._ranking.leaders
        odds = np.array([max(1e-9, self._ranking.worth(trial)) for trial in leaders])
        odds = (odds / odds.max()) ** _SHARPNESS
        about = self._values(Config.of_trial(leaders[rng.choice(len(odds), p=odds / odds.sum())]))
        partners = [name for name in self._contenders if name != about[LEAD]]
        if rng.random() < _PARTNERED:
            partner = str(rng.choice([ALONE, *partners]))
            about = (
                (self._values(Config.of_trial(self._contenders[partner])) if partner else {})
                | about
                | {PARTNER: partner}
            )
        names = space.members_of(about)
        wanted = space.distributions(names, about, _FURTHEST_FACTOR)
        if space.can_quantise(names):
            wanted[INT8] = CategoricalDistribution((False, True))
        sampler = optuna.samplers.TPESampler(n_startup_trials=1, seed=int(rng.integers(2**31)))
        return self._config(about | _ask(sampler, wanted, list(self._history(names, wanted))))

    def _history(
        self, names: list[str], wanted: dict[str, BaseDistribution]
    ) -> Iterator[optuna.trial.FrozenTrial]:
        for trial in self.known:
            values = self._values(Config.of_trial(trial))
            if space.members_of(values) == names and all(
                _holds(each, values[key]) for key, each in wanted.items()
            ):
                over = math.log(trial.strain or 1) if trial.outcome is TrialOutcome.OVER_LIMIT else 0.0
                params = {key: values[key] for key in wanted}
                yield optuna.trial.create_trial(
                    value=self._ranking.worth(trial),
                    params=params,
                    distributions=wanted,
                    constraints={"limits": over},
                )

    def _random(self, rng: np.random.Generator) -> Iterator[Config]:
        for _ in range(_DRAWS):
            lead, partner = map(str, rng.choice(self.goal.detectors, 2))
            values = {
                LEAD: lead,
                PARTNER: partner if rng.random() < _PARTNERED else ALONE,
                INT8: rng.random() < 0.5,
            }
            sampler = optuna.samplers.RandomSampler(int(rng.integers(2**31)))
            yield self._config(
                values | _ask(sampler, space.distributions(space.members_of(values), {}, math.inf), [])
            )


def _holds(distribution: BaseDistribution, value: float) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return bool(distribution.low <= value <= distribution.high)  # type: ignore[attr-defined]


def _ask(
    sampler: optuna.samplers.BaseSampler,
    wanted: dict[str, BaseDistribution],
    history: list[optuna.trial.FrozenTrial],
) -> Values:
    """A study of its own each time: the store's trials are the only state, so a search resumes exactly."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(history)
        return dict(study.ask(wanted).params)
