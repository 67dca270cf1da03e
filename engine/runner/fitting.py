"""In a worker: from training rows to a fit, and from a fit to an artifact."""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from engine.data.model import Part
from engine.data.stored import load_part
from engine.detectors import registry
from engine.detectors.model import Model, Skip, Trainer
from engine.detectors.spec import Params
from engine.evaluation.stored_model import initial_state, scorer_for
from engine.evaluation.validation import held_out_scores
from engine.ladder.holdout import with_lead_in, without_held_out
from engine.ladder.scaling import final_params
from engine.measure.threads import cap_torch, observed_limits, start_device, verify_cap
from engine.runner.steps import BuildStep, FitStep
from engine.runtime.scorer import OnnxModel, Scores, WindowScores
from engine.runtime.stopwatch import Stopwatch
from store import keys
from store.blobs import Blobs, pack
from store.records import Artifact, Blob, Fit, Shape


def fit(step: FitStep) -> Fit:
    task, blobs = step.task, Blobs(Path(step.folder))
    config, params, train = (
        task.cell.config,
        final_params(task.changes),
        load_part(blobs, task.entity.train_blob),
    )
    detector, signals = registry.find(config.detector), train.rows.shape[1]
    if signals < detector.min_signals:
        raise Skip(f"{detector.name} needs at least {detector.min_signals} signals, and there is {signals}")
    unsmoothed = step.reused.get(detector.name)
    if unsmoothed:
        return _identified(
            step, replace(unsmoothed, shape=replace(unsmoothed.shape, smooth=params["smooth"]))
        )
    trainer = (
        _ensemble_trainer(step, params, train) if detector.members else registry.trainer(detector, params)
    )
    cap_torch(step.threads)
    start_device(config.device)

    def timed_fit(part: Part, params: Params) -> tuple[Model, float]:
        watch = Stopwatch()
        return trainer(part, params, task.cell.seed, config.device), watch.seconds()

    holdout_model = None
    if not task.entity.validation_blob:
        rest = without_held_out(train)
        try:
            own = final_params(config.changes(*rest.rows.shape)) if detector.refit else params
            holdout_model, fit_s = timed_fit(rest, own)
        except Skip:
            pass  # Too short to spare any rows: the run goes ahead, without an alarm threshold.
    model, fit_s = (
        (holdout_model, fit_s) if holdout_model and not detector.refit else timed_fit(train, params)
    )

    cap_torch(step.threads)  # The fit may only just have imported it.
    limits = observed_limits()
    verify_cap(step.threads, limits)
    shape, files = shape_of(model, params), files_of(model)
    if model.live:
        model.live()  # It refuses a detector whose scores depend on their batch.
    if holdout_model and holdout_model is not model:
        files[Blob.HELD_OUT] = pack(_held_out_scores(holdout_model, params, train))
    names = {str(purpose): blobs.put(content) for purpose, content in files.items()}
    fit_s += sum(member.fit_s for member in step.reused.values())
    count = None if model.parameters is None else int(model.parameters)
    spared = holdout_model is not None
    made = Fit("", "", "", step.host, step.threads, config.device, fit_s, shape, count, spared, limits, names)
    return _identified(step, made)


def _identified(step: FitStep, fit: Fit) -> Fit:
    model_id = keys.key(step.recipe, *sorted(fit.blobs.items()))
    fit_id = keys.key(model_id, step.host, step.threads, fit.fit_s)
    return replace(fit, fit_id=fit_id, recipe=step.recipe, model_id=model_id, threads=step.threads)


def _ensemble_trainer(step: FitStep, params: Params, train: Part) -> Trainer:
    # It loads onnx, which a worker that only times has no use for.
    from engine.detectors.ensemble.combine import fitter

    blobs, own = Blobs(Path(step.folder)), step.task.entity.validation_blob
    fitted = {name: _stored(fit, blobs) for name, fit in step.reused.items()}
    validation = load_part(blobs, own) if own else with_lead_in(train, 0)[0]
    return fitter(registry.find(step.task.cell.config.detector), params, fitted, validation)


def _stored(fit: Fit, blobs: Blobs) -> Model:
    shape, state = fit.shape, initial_state(fit, blobs)
    export = partial(blobs.get, fit.blobs[Blob.GRAPH])
    return Model(export, fit.parameters, shape.window, shape.delay, shape.chunk, {}, state, shape.settle)


def shape_of(model: Model, params: Params) -> Shape:
    return Shape(*map(int, (model.window, model.delay, model.settle, params.get("smooth", 1), model.chunk)))


def files_of(model: Model) -> dict[str, bytes]:
    files: dict[str, bytes] = {Blob.GRAPH: model.export()} if model.export else {}
    if model.weights:
        weights = io.BytesIO()
        np.savez(weights, allow_pickle=False, **model.weights)
        files[Blob.WEIGHTS] = weights.getvalue()
    if model.state is not None:
        files[Blob.STATE] = pack(model.state)
    return files


def call_of(model: Model) -> WindowScores:
    """The model's scoring call, straight from its fit."""
    if model.live:
        return model.live()
    assert model.export
    return OnnxModel(model.export())


def _held_out_scores(model: Model, params: Params, train: Part) -> Scores:
    shape = shape_of(model, params)
    return held_out_scores(
        scorer_for(call_of(model), train.rows.shape[1], shape, model.state), train, shape.history
    )


def build(step: BuildStep) -> Artifact:
    model, blobs = step.model, Blobs(Path(step.folder))
    files = model.backend.build(model.trained(blobs))
    names = {str(purpose): blobs.put(content) for purpose, content in files.items()}
    artifact_id = keys.artifact_id(model.fit.model_id, model.runtime)
    return Artifact(
        artifact_id, model.fit.model_id, model.runtime, sum(map(len, files.values())) or None, names
    )
