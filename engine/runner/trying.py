"""In a worker: one trial of a search. The limits come first, then a first look, and only then the whole."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import msgspec
import numpy as np

from engine import text
from engine.data.inject import FaultPlan, inject
from engine.data.model import Part
from engine.data.stored import load_part, pack_part
from engine.detectors import registry
from engine.detectors.model import Skip
from engine.evaluation.evaluator import Evaluator
from engine.evaluation.firmware import Firmware, settings_of
from engine.evaluation.stored_model import StoredModel
from engine.ladder.cells import Cell, Config, encode_overrides
from engine.ladder.holdout import with_lead_in
from engine.ladder.jobs import Task
from engine.ladder.recipes import recipe_of, sources_of
from engine.ladder.scaling import final_params
from engine.ladder.tiers import Tier
from engine.mcu.targets import TARGETS, cycles_of
from engine.measure import metrics, tuning
from engine.measure.alarms import Judge
from engine.measure.budget import rows_per_unit
from engine.runner import fitting
from engine.runner.steps import BuildStep, FitStep, TrialStep
from engine.runtime import timing
from store.blobs import Blobs
from store.records import EntityRecord, Fit, Trial, TrialOutcome

FAULTS = 150
"""Injected into a validation part, or over those of several entities. Few would be learnt by heart."""
_GLANCE_VALUES, _GLANCE_FAULTS = 200_000, 45
_PROBE_ROWS, _SAMPLE_ROWS = 3000, 2000
_FEWEST_CYCLES = 1.5
"""Per operation of a program, on any core."""
_CYCLES_MARGIN = 1.02
"""Other rows may take a slightly longer path."""
_STEPS = "steps"


class _OverLimit(Exception):
    pass


def attempt(step: TrialStep) -> Trial:
    started, attempt = time.monotonic(), _Attempt(step)
    try:
        attempt.judge()
    except _OverLimit as error:
        attempt.note(outcome=TrialOutcome.OVER_LIMIT, reason=str(error))
    return replace(attempt.trial, seconds=time.monotonic() - started)


class _Attempt:
    def __init__(self, step: TrialStep) -> None:
        self.step, self.trial, self.blobs = step, step.trial, Blobs(Path(step.folder))
        self.config, self._counted_weights = Config.of_trial(step.trial), 0

    def note(self, **fields: object) -> None:
        self.trial = replace(self.trial, **fields)  # type: ignore[arg-type]

    def judge(self) -> None:
        step, found = self.step, list[tuple[float, float]]()
        widest = max(step.entities, key=lambda entity: entity.n_signals)
        if probe := self._probe(widest):
            self._check_limits(probe, is_probe=True)
        for entity in step.entities:
            model = self._model(self.config, entity)
            if entity is widest:
                self._check_limits(model)
            evaluator = Evaluator(model, self.blobs)
            if len(step.entities) == 1 and self._is_hopeless(self._glance(evaluator, entity)):
                return
            found.append(self._quality(evaluator, entity))
            early = len(found) == -(-len(step.entities) // 3) < len(step.entities)
            if early and self._is_hopeless(float(np.mean(found, axis=0)[1])):
                return
        value, auc_pr = np.mean(found, axis=0).tolist()
        self.note(outcome=TrialOutcome.OK, value=value, auc_pr=auc_pr)

    def _is_hopeless(self, glance: float | None) -> bool:
        self.note(glance=glance)
        if hopeless := glance is not None and glance < self.step.bar:
            reason = (
                f"AUC-PR {text.quality(glance)} at a first look, where {text.quality(self.step.bar)} is "
                "needed"
            )
            self.note(outcome=TrialOutcome.HOPELESS, reason=reason)
        return hopeless

    def _model(self, config: Config, entity: EntityRecord) -> StoredModel:
        params, fit = final_params(config.changes_on(entity)), self._fit(config, entity)
        model = StoredModel(config.detector, params, self.step.seed, config.runtime, entity, fit)
        return replace(model, artifact=fitting.build(BuildStep(self.step.folder, 1, model)))

    def _known(self, config: Config, entity: EntityRecord) -> tuple[str, Path, Fit | None]:
        recipe = recipe_of(config, self.step.seed, entity, config.changes_on(entity))
        path = self.blobs.folder / f"{recipe}.json"
        return (
            recipe,
            path,
            msgspec.json.decode(path.read_bytes(), type=Fit) if path.exists() else self.step.fits.get(recipe),
        )

    def _fit(self, config: Config, entity: EntityRecord) -> Fit:
        """Fits are kept for the whole search, so another smoothing, runtime or partner needs no training."""
        recipe, path, fit = self._known(config, entity)
        if not fit:
            reused = {source.detector: self._fit(source, entity) for source in sources_of(config, entity)}
            cell = Cell(entity.dataset, entity.name, config, Tier.SEARCHED, self.step.seed)
            task = Task("", cell, entity, 0, config.changes_on(entity))
            fit = fitting.fit(FitStep(self.step.folder, 1, task, recipe, "", reused))
            draft = path.with_suffix(f".{uuid4().hex}")
            draft.write_bytes(msgspec.json.encode(fit))
            draft.replace(path)
        return fit

    def _probe(self, entity: EntityRecord) -> StoredModel | None:
        """The same shape after one step on a few rows, if real training is to come. It is never larger."""
        config, detector = self.config, registry.find(self.config.detector)
        brief = {param.name: 1 for param in detector.params if param.name.rpartition(".")[2] == _STEPS}
        needed = sources_of(config, entity) or [config]
        if not brief or all(self._known(each, entity)[2] for each in needed):
            return None
        rows = load_part(self.blobs, entity.train_blob).sampled(_PROBE_ROWS * entity.n_signals)
        name = self.blobs.put(pack_part(rows))
        few = replace(entity, train_blob=name, train_rows=len(rows.rows), validation_blob=name)
        try:
            return self._model(
                replace(config, overrides=encode_overrides(json.loads(config.overrides) | brief)), few
            )
        except Skip:
            return None

    def _validation_rows(self, entity: EntityRecord) -> Part:
        if entity.validation_blob:
            return load_part(self.blobs, entity.validation_blob)
        return with_lead_in(load_part(self.blobs, entity.train_blob), 0)[0]

    def _check_limits(self, model: StoredModel, is_probe: bool = False) -> None:
        limits, scorer = self.step.limits, model.scorer(self.blobs)
        self._require("delay", scorer.delay, limits.delay, text.number)
        rows = Part(max(load_part(self.blobs, model.entity.train_blob).segments, key=len)[-_SAMPLE_ROWS:])
        if limits.target:
            self._check_target(model, rows)
        elif not is_probe:
            self._require(
                "model size",
                model.artifact.model_bytes if model.artifact else None,
                limits.memory_bytes,
                text.size,
            )
            timed, _ = timing.measure(scorer, rows.segments)
            self._require("p99", timed.latency_p99_us, limits.latency_us, text.micros)
            self._require("time per window", 1e6 / timed.wps, limits.wps and 1e6 / limits.wps, text.micros)

    def _check_target(self, model: StoredModel, rows: Part) -> None:
        limits = self.step.limits
        scores = np.where(np.arange(len(rows.rows)) < model.fit.shape.history, np.nan, 0)
        firmware = Firmware(model, self.blobs, settings_of(model, [model.entity], None), rows, scores)
        program = firmware.program
        if abs(program.weight_bytes - self._counted_weights) < 0.01 * program.weight_bytes:
            return
        per_operation = min(_FEWEST_CYCLES, limits.cycles_per_instruction or _FEWEST_CYCLES)
        self._require("flash for weights", program.weight_bytes, limits.flash_bytes, text.size)
        self._require("RAM for buffers", program.member_bytes, limits.memory_bytes, text.size)
        self._require("fewest cycles", per_operation * program.work, limits.cycles, text.rate)
        figures, self._counted_weights = firmware.measure(TARGETS[limits.target or ""]), program.weight_bytes
        cycles = cycles_of(float(figures.instructions), float(figures.cycles), limits.cycles_per_instruction)
        self.note(cycles=cycles)
        self._require("flash", figures.flash_bytes, limits.flash_bytes, text.size)
        self._require("RAM", figures.ram_bytes, limits.memory_bytes, text.size)
        self._require("cycles", _CYCLES_MARGIN * cycles, limits.cycles, text.rate)

    def _require(
        self, what: str, figure: float | None, limit: float | None, show: Callable[[float], str]
    ) -> None:
        if figure and limit is not None:
            strain = figure / limit if limit else 1 + figure
            self.note(strain=max(strain, self.trial.strain or 0))
            if strain > 1:
                raise _OverLimit(f"{what} {show(figure)} is above the limit of {show(limit)}")

    def _glance(self, evaluator: Evaluator, entity: EntityRecord) -> float | None:
        """On a sample of a long validation part. A short one is quickly scored whole."""
        rows = self._validation_rows(entity)
        if rows.rows.size < 4 * _GLANCE_VALUES:
            return None
        sample = rows.sampled(_GLANCE_VALUES, evaluator.scoring.scorer.first_score)
        faults = FaultPlan.for_part(sample, entity.rate_hz)
        copies, events = inject(
            sample, 0, replace(faults, count=_GLANCE_FAULTS, spacing=len(sample.rows) // _GLANCE_FAULTS)
        )
        return metrics.quality(evaluator.scoring.score(copies).scores, events).auc_pr if events else None

    def _quality(self, evaluator: Evaluator, entity: EntityRecord) -> tuple[float, float]:
        """In the search's metric, and as AUC-PR."""
        step = self.step
        by_alarms, faults = step.metric == "caught", FAULTS // len(step.entities)
        validation = evaluator.validation_judge(entity, faults) if by_alarms or not step.by_labels else None
        judge = evaluator.score(entity)[1] if step.by_labels else validation
        if not (judge and judge.faulty.events) or (by_alarms and not validation):
            raise Skip("the validation part is too short to give it any scores")
        quality = metrics.quality(judge.faulty.scores, judge.faulty.events)
        if not validation or not by_alarms:
            return getattr(quality, step.metric), quality.auc_pr
        return self._caught(validation, judge, rows_per_unit(entity.rate_hz)), quality.auc_pr

    def _caught(self, validation: Judge, judge: Judge, unit: float) -> float:
        point = tuning.for_setting(validation, self.step.setting, unit)
        return judge.outcome_of(point).caught / len(judge.faulty.events) if point else 0.0
