"""Evaluates one artifact: settings from the validation part, then quality and alarms on test parts."""

from dataclasses import replace

import numpy as np

from engine.data.stored import events_of, load_part
from engine.detectors.model import Skip
from engine.evaluation import stream_check
from engine.evaluation.identity import evaluation_id, validation_id
from engine.evaluation.scoring import PartScorer, Scored
from engine.evaluation.stored_model import StoredModel
from engine.evaluation.validation import validation_traces
from engine.ladder.cells import EVALUATION_VERSION
from engine.measure import metrics, tuning
from engine.measure.alarms import Judge, Trace
from engine.measure.budget import ALARM_RATES, long_alarm_rows
from engine.runtime import suspects
from engine.runtime.debounce import Debounce
from engine.runtime.timing import windows_in
from store.blobs import Blobs, pack
from store.records import Alarms, Blob, EntityRecord, Evaluation, PartName


class Evaluator:
    def __init__(self, model: StoredModel, blobs: Blobs, threads: int = 1) -> None:
        assert model.artifact
        self.model, self.blobs, self._artifact_id = model, blobs, model.artifact.artifact_id
        self.scoring = PartScorer(model.scorer(blobs), threads if model.backend.saved else 1)

    def validation_judge(self, entity: EntityRecord, fewest_faults: int = 0) -> Judge | None:
        traces = validation_traces(self.scoring, self.model, entity, self.blobs, fewest_faults)
        return traces and judge_of(self.model, entity, *traces)

    def validate(self, entity: EntityRecord) -> Evaluation:
        """It has no settings if there are no validation rows, or none with a score."""
        judge, name = self.validation_judge(entity), validation_id(self._artifact_id, entity)
        blank = Evaluation(name, self._artifact_id, PartName.VALIDATION, EVALUATION_VERSION, 0, 0)
        if not judge:
            return blank
        unscored = int(np.isnan(judge.healthy.scores).sum())
        return replace(
            blank,
            n_scored=len(judge.healthy.scores) - unscored,
            n_unscored=unscored,
            alarms=tuple(filter(None, (tuning.for_rate(judge, rate) for rate in ALARM_RATES))),
            curve=tuning.curve(judge),
        )

    def score(self, entity: EntityRecord) -> tuple[Scored, Judge]:
        """The test part's scores, once they have passed the stream check."""
        test, scorer = load_part(self.blobs, entity.test_blob), self.scoring.scorer
        if not windows_in(test.segments, scorer.first_score):
            longest = max(map(len, test.segments))
            raise Skip(
                f"a window takes {scorer.first_score} rows, and the longest test segment has {longest}"
            )
        healthy = self.scoring.score(
            load_part(self.blobs, entity.healthy_blob) if entity.healthy_blob else test
        )
        scored = self.scoring.score_copies(healthy, test) if entity.healthy_blob else healthy
        stream_check.check_streaming(scorer, scored, self.model.backend.may_differ)
        faulty = Trace(scored.scores, test.starts, events_of(entity))
        clean = Trace(healthy.scores, healthy.part.starts) if entity.healthy_blob else faulty
        return scored, judge_of(self.model, entity, faulty, clean)

    def evaluate(
        self, entity: EntityRecord, buffer: int, scored: Scored, judge: Judge, validation: Evaluation
    ) -> Evaluation:
        finder = SuspectFinder(self.scoring, scored)
        blobs = {Blob.SCORES.value: self.blobs.put(pack(scored.scores))}
        if entity.healthy_blob:
            blobs[Blob.HEALTHY_SCORES] = self.blobs.put(pack(judge.healthy.scores))
        evaluation = Evaluation(
            evaluation_id(self._artifact_id, entity),
            self._artifact_id,
            PartName.TEST,
            EVALUATION_VERSION,
            n_scored=windows_in(scored.part.segments, self.scoring.scorer.first_score),
            n_unscored=int(np.isnan(scored.scores).sum()),
            alarms=tuple(finder.judged(judge, point) for point in validation.alarms),
            curve=tuple(finder.judged(judge, point) for point in validation.curve),
            blobs=blobs,
        )
        if entity.anomaly_rate is None:
            return evaluation
        return replace(evaluation, **vars(metrics.quality(scored.scores, judge.faulty.events, buffer)))


def judge_of(model: StoredModel, entity: EntityRecord, faulty: Trace, healthy: Trace) -> Judge:
    shape = model.fit.shape
    return Judge(faulty, healthy, shape.delay, shape.history, long_alarm_rows(entity.rate_hz))


class SuspectFinder:
    """The suspects of alarms in a scored part, as the monitor names them. Each window is explained once."""

    def __init__(self, scoring: PartScorer, scored: Scored) -> None:
        self._scoring, self._scored, self._starts = scoring, scored, np.array(scored.part.starts)
        self._blamed: dict[tuple[int, int], tuple[int, ...]] = {}

    def judged(self, judge: Judge, point: Alarms) -> Alarms:
        """What the point does here; and where the faults' signals are known, how often the first is right."""
        events, debounce = judge.faulty.events, Debounce(*point.debounce)
        if not events or events[0].column is None:
            return judge.outcome_of(point)
        raised = judge.catches(point.threshold, debounce).tolist()
        columns = [event.column for event, row in zip(events, raised, strict=True) if row >= 0]
        found = self.suspects([row for row in raised if row >= 0], debounce)
        named = sum(column == signals[0] for column, signals in zip(columns, found, strict=True))
        return replace(judge.outcome_of(point), named=named)

    def suspects(self, raised: list[int], debounce: Debounce) -> list[tuple[int, ...]]:
        """For alarms that were raised at these rows."""
        scorer, part = self._scoring.scorer, self._scored.part
        windows = [
            self._strongest(row, suspects.recent_windows(scorer, debounce.rows_to_raise)) for row in raised
        ]
        new = [window for window in dict.fromkeys(windows) if window not in self._blamed]
        rows = (part.rows[part.starts[at] : part.starts[at] + first + scorer.window] for at, first in new)
        self._blamed |= zip(
            new, self._scoring.each(lambda own: suspects.blamed(scorer, own), rows), strict=True
        )
        return [self._blamed[window] for window in windows]

    def _strongest(self, row: int, recent: int) -> tuple[int, int]:
        """The segment, and the window in it, that scored highest among those behind an alarm."""
        scorer, segment = self._scoring.scorer, int(np.searchsorted(self._starts, row, "right")) - 1
        values = self._scored.windows[segment]
        stop = min(len(values), row - int(self._starts[segment]) + scorer.delay - scorer.window + 2)
        start = max(scorer.settle, stop - recent)
        return segment, start + int(values[start:stop].argmax())
