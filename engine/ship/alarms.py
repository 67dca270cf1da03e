"""A stored model's alarms under one setting: its points for an export, and the entries of its alarm log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from engine.data.model import Part
from engine.data.stored import events_of, load_part, signals_of
from engine.evaluation.evaluator import Evaluator, SuspectFinder, judge_of
from engine.evaluation.stored_model import StoredModel
from engine.ladder.cells import EVALUATION_VERSION, Config
from engine.measure import tuning
from engine.measure.alarm_log import AlarmEntry, AlarmLog, Outcome, TradeOff
from engine.measure.alarms import Judge, Trace
from engine.measure.budget import AlarmSetting, unit_name
from engine.results.runs import stored_point
from engine.runtime import suspects
from engine.runtime.debounce import Debounce
from engine.runtime.scorer import Scorer
from engine.selection.alarms import pool_points, units_of
from engine.selection.matrix import own_rate
from store.blobs import Blobs
from store.errors import UserError
from store.reader import RunRecords
from store.records import Alarms, Blob

_MOST_BUDGETS = 24


def stored_points(
    runs: Sequence[RunRecords], setting: AlarmSetting, units: Sequence[float]
) -> list[Alarms | None]:
    return [stored_point(found, setting, unit) for found, unit in zip(runs, units, strict=True)]


def points_of(
    blobs: Blobs, runs: Sequence[RunRecords], setting: AlarmSetting, units: Sequence[float]
) -> list[Alarms | None]:
    """For the runs of one model.

    What is not stored is worked out, and the model then passes the stream check again.
    """
    points = stored_points(runs, setting, units)
    if all(points) and all(
        found.evaluation and found.evaluation.version == EVALUATION_VERSION for found in runs
    ):
        return points
    evaluator = Evaluator(StoredModel.of(runs[0]), blobs)
    tests = (evaluator.score(found.entity) for found in runs)
    validation = evaluator.validation_judge(runs[0].entity)
    point = tuning.for_setting(validation, setting, units[0]) if validation else None
    return [
        point and SuspectFinder(evaluator.scoring, scored).judged(judge, point) for scored, judge in tests
    ]


def alarm_log(blobs: Blobs, runs: Sequence[RunRecords], setting: AlarmSetting) -> AlarmLog:
    """For one configuration, with a good run of it on each entity."""
    entities, label = [found.entity for found in runs], Config.of(runs[0].run).label
    units = units_of(entities).tolist()

    def trade_off(setting: AlarmSetting) -> TradeOff | None:
        pooled = pool_points(runs[0].dataset, entities, stored_points(runs, setting, units), setting)
        return (
            TradeOff(setting.budget, pooled.evidence.rate, pooled.evidence.caught_share) if pooled else None
        )

    chosen = trade_off(setting)
    if not chosen or any(
        found.evaluation and found.evaluation.version != EVALUATION_VERSION for found in runs
    ):
        raise UserError(
            f"{label} has no alarms to list.", "Run what is missing; or its training part is too short."
        )
    curves = (
        (found.evaluation.curve, unit) for found, unit in zip(runs, units, strict=True) if found.evaluation
    )
    budgets = sorted({(point.budget or 0) * unit * (1 + 1e-9) for own, unit in curves for point in own})
    curve = map(trade_off, map(AlarmSetting, budgets[:: -(-len(budgets) // _MOST_BUDGETS) or 1]))
    entries, scorers = list[AlarmEntry](), dict[str | None, Scorer]()
    for found, point in zip(runs, stored_points(runs, setting, units), strict=True):
        assert point
        if found.run.artifact_id not in scorers:
            scorers = {found.run.artifact_id: StoredModel.of(found).scorer(blobs)}
        own = _EntityLog(blobs, found, point, scorers[found.run.artifact_id])
        entries += sorted(
            [*own.faults(), *own.false_alarms()], key=lambda entry: entry.start_s or entry.start
        )
    return AlarmLog(label, unit_name(own_rate(entities)), entries, chosen, list(filter(None, curve)))


@dataclass(frozen=True, eq=False)
class _EntityLog:
    blobs: Blobs
    found: RunRecords
    point: Alarms
    scorer: Scorer

    @cached_property
    def _faulty(self) -> tuple[Part, str]:
        assert self.found.evaluation
        return load_part(self.blobs, self.found.entity.test_blob), self.found.evaluation.blobs[Blob.SCORES]

    @cached_property
    def _healthy(self) -> tuple[Part, str]:
        assert self.found.evaluation
        if not (rows := self.found.entity.healthy_blob):
            return self._faulty
        return load_part(self.blobs, rows), self.found.evaluation.blobs[Blob.HEALTHY_SCORES]

    @cached_property
    def _judge(self) -> Judge:
        entity = self.found.entity
        faulty, healthy = (
            Trace(self.blobs.arrays(name)[0], part.starts) for part, name in (self._faulty, self._healthy)
        )
        faulty = Trace(faulty.scores, faulty.starts, events_of(entity))
        return judge_of(
            StoredModel.of(self.found), entity, faulty, healthy if entity.healthy_blob else faulty
        )

    @cached_property
    def _names(self) -> list[str]:
        return [signal.name for signal in signals_of(self.found.entity)]

    @cached_property
    def _times(self) -> np.ndarray | None:
        entity = self.found.entity
        if entity.times_blob:
            return self.blobs.arrays(entity.times_blob)[0]
        return np.arange(len(self._healthy[0].rows)) / entity.rate_hz if entity.rate_hz else None

    def faults(self) -> Iterator[AlarmEntry]:
        judge = self._judge
        caught = judge.catches(self.point.threshold, Debounce(*self.point.debounce)).tolist()
        for event, raised in zip(judge.faulty.events, caught, strict=True):
            outcome = Outcome.CAUGHT if raised >= 0 else Outcome.MISSED
            yield replace(
                self._entry(outcome, event.start, event.stop, raised, judge.faulty, *self._faulty),
                rows_to_detect=max(0, raised - event.start) + judge.delay if raised >= 0 else None,
                kind=event.kind,
                signal="" if event.column is None else self._names[event.column],
                strength=event.strength,
            )

    def false_alarms(self) -> Iterator[AlarmEntry]:
        for start, stop in self._judge.false_alarms(
            self.point.threshold, Debounce(*self.point.debounce)
        ).tolist():
            yield self._entry(Outcome.FALSE, start, stop, start, self._judge.healthy, *self._healthy)

    def _entry(
        self, outcome: Outcome, start: int, stop: int, raised: int, trace: Trace, part: Part, blob: str
    ) -> AlarmEntry:
        entity, times, named = self.found.entity, self._times, tuple[int, ...]()
        if raised >= 0:
            first, last = next(bounds for bounds in part.bounds if bounds[0] <= raised < bounds[1])
            rows = part.rows[first : min(last, raised + self.scorer.delay + 1)]
            named = suspects.suspects(self.scorer, rows, Debounce(*self.point.debounce).rows_to_raise)
        peak = float(np.fmax.reduce(trace.scores[start:stop]))
        return AlarmEntry(
            entity.name, outcome, start, stop, None if times is None else float(times[start % len(times)]),
            (stop - start) / entity.rate_hz if entity.rate_hz else None, self.point.threshold,
            None if np.isnan(peak) else peak, tuple(self._names[at] for at in named), blob,
        )  # fmt: skip
