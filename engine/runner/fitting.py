"""In a fitting worker: from training rows to a graph, its weights and its held-out scores."""

import importlib
import io
import time
from dataclasses import replace

import numpy as np

from engine.data.model import Part
from engine.detectors import registry
from engine.detectors.model import Model, Skip
from engine.detectors.spec import Params
from engine.ladder.jobs import Blob, Fitted
from engine.ladder.scaling import final_params, scale_params
from engine.measure.threads import cap_torch, observed_limits, verify_cap
from engine.runner.holdout import cross_fitted_scores, held_out_scores, without_held_out
from engine.runner.messages import Work
from engine.runtime.scorer import OnnxModel, Scorer
from store.blobs import pack


def fit(work: Work) -> Fitted:
    cell, train = work.task.cell, work.part(work.task.entity.train_blob)
    detector, signals = registry.find(cell.config.detector), train.rows.shape[1]
    if signals < detector.min_signals:
        raise Skip(f"{detector.name} needs at least {detector.min_signals} signals, and there is {signals}")
    module = importlib.import_module(detector.module)
    cap_torch(work.threads)

    def timed_fit(part: Part, params: Params) -> tuple[Model, float]:
        start = time.perf_counter()
        model = module.fit(part, params, cell.seed, cell.config.device)
        return model, time.perf_counter() - start

    rest, params = without_held_out(train), work.params
    if detector.refit:
        params = final_params(
            scale_params(detector, cell.config.baseline, cell.config.scale, *rest.rows.shape)
        )
    try:
        unaware, fit_s = timed_fit(rest, params)
    except Skip:
        # Too short to spare any rows: the run goes ahead, without an alarm threshold.
        unaware = None
    model, fit_s = (unaware, fit_s) if unaware and not detector.refit else timed_fit(train, work.params)

    cap_torch(work.threads)  # The fit may only just have imported it.
    limits = observed_limits()
    verify_cap(work.threads, limits)
    graph = model.export()
    blobs = {Blob.GRAPH.value: work.blobs.put(graph)}
    if model.weights:
        weights = io.BytesIO()
        np.savez(weights, allow_pickle=False, **model.weights)
        blobs[Blob.WEIGHTS] = work.blobs.put(weights.getvalue())
    fitted = Fitted(
        blobs, model.window, model.delay, model.chunk, int(model.parameters), fit_s, work.threads,
        cell.config.device, limits,
    )  # fmt: skip
    if not unaware:
        return fitted
    return _with_held_out(work, fitted, train, graph, None if unaware is model else unaware.export())


def quantise(work: Work) -> Fitted:
    """The same fit with an int8 graph, and with held-out scores from that graph."""
    from engine.runtime import quantise as int8

    assert work.fitted
    fitted, train = work.fitted, work.part(work.task.entity.train_blob)
    has_threshold = Blob.HELD_OUT in fitted.blobs
    seen = without_held_out(train) if has_threshold else train
    graph = int8.quantise(work.blobs.get(fitted.blobs[Blob.GRAPH]), seen, fitted.window)
    fitted = replace(fitted, blobs={Blob.GRAPH: work.blobs.put(graph)})
    return _with_held_out(work, fitted, train, graph) if has_threshold else fitted


def _with_held_out(
    work: Work, fitted: Fitted, train: Part, graph: bytes, sibling: bytes | None = None
) -> Fitted:
    def scorer(graph: bytes) -> Scorer:
        model = OnnxModel(graph, work.threads)
        return Scorer(model, train.rows.shape[1], fitted.window, fitted.delay, work.smooth, fitted.chunk)

    shipped = scorer(graph)
    scores = (
        cross_fitted_scores(scorer(sibling), shipped, train) if sibling else held_out_scores(shipped, train)
    )
    if not len(scores):
        return fitted
    return replace(fitted, blobs=fitted.blobs | {Blob.HELD_OUT: work.blobs.put(pack(scores))})
