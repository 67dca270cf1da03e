"""In a fresh worker, with the host to itself: loads a model, times it, and judges the timed scores."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import onnxruntime.datasets
from numpy.typing import NDArray

from engine.data.model import Event, Part
from engine.data.stored import events_of
from engine.detectors import registry
from engine.detectors.model import Skip
from engine.detectors.spec import Runtime
from engine.ladder.jobs import Blob, Fitted
from engine.ladder.tiers import CPU
from engine.measure import alarms, metrics
from engine.measure.memory import PeakMemory
from engine.measure.threads import cap_torch, observed_limits, verify_cap
from engine.runner.holdout import cross_fitted_scores, without_held_out
from engine.runner.messages import Measured, Work
from engine.runtime import timing
from engine.runtime.scorer import OnnxModel, Scorer, WindowScores
from store.blobs import pack
from store.records import Alarms

_PYOD_CHUNK = 8192

_live: list[WindowScores] = []
"""A pyod detector cannot be saved without pickle, so it waits here between its fit and its timing."""


def fit_live(work: Work) -> Fitted:
    from engine.detectors import pyod_adapter

    cell, train = work.task.cell, work.part(work.task.entity.train_blob)
    name = cell.config.detector.removeprefix(registry.PYOD_PREFIX)
    pyod_adapter.warm_up(name, work.params)
    cap_torch(work.threads)
    start = time.perf_counter()
    _live.append(pyod_adapter.fit_live(name, train, work.params, cell.seed))
    fit_s = time.perf_counter() - start
    pyod_adapter.verify(_live[0], train)
    unaware = pyod_adapter.fit_live(name, without_held_out(train), work.params, cell.seed)
    scorer = partial(Scorer, signals=train.rows.shape[1], smooth=work.smooth, chunk=_PYOD_CHUNK)
    scores = cross_fitted_scores(scorer(unaware), scorer(_live[0]), train)
    blobs = {Blob.HELD_OUT.value: work.blobs.put(pack(scores))} if len(scores) else {}
    return Fitted(blobs, 1, 0, _PYOD_CHUNK, None, fit_s, work.threads, CPU, observed_limits())


def measure(work: Work) -> Measured:
    assert work.fitted
    fitted, config, test = work.fitted, work.task.cell.config, work.part(work.task.entity.test_blob)
    segments = test.segments
    if not timing.windows_in(segments, fitted.window):
        longest = max(map(len, segments))
        raise Skip(f"a window takes {fitted.window} rows, and the longest test segment has {longest}")

    load, file = _loader(work, fitted)
    memory = PeakMemory()
    model = load()
    chunk = fitted.chunk_for(config.threads, config.device)
    scorer = Scorer(model, test.rows.shape[1], fitted.window, fitted.delay, work.smooth, chunk)
    timing.warm_up_stream(scorer, segments)
    memory_bytes = memory.grown_bytes() if file and config.device == CPU else None

    timed, scores = timing.measure(scorer, segments)
    limits = observed_limits()
    if isinstance(model, OnnxModel):
        limits["onnxruntime"] = model.session.get_session_options().intra_op_num_threads
    verify_cap(work.threads, limits, timed.cpu_ratio)

    events = events_of(work.task.entity)
    quality, unjudged = _quality(scores, events, work)
    return Measured(
        timing=timed,
        limits=limits,
        scores=work.blobs.put(pack(scores)),
        n_unscored=int(np.isnan(scores).sum()),
        model_bytes=file.stat().st_size if file else None,
        memory_bytes=memory_bytes,
        quality=quality,
        unjudged=unjudged,
        alarms=_alarms(scores, test, events, work, fitted),
    )


def _loader(work: Work, fitted: Fitted) -> tuple[Callable[[], WindowScores], Path | None]:
    """Starts the libraries, whose own memory does not count, and gives the call that loads the model."""
    config = work.task.cell.config
    if config.runtime == Runtime.PYOD:
        return _live.pop, None
    if config.runtime == Runtime.TORCH:
        from engine.runtime.eager import TorchModel

        module = importlib.import_module(registry.find(config.detector).module)
        cap_torch(work.threads)
        weights = work.blobs.path(fitted.blobs[Blob.WEIGHTS])
        return lambda: TorchModel(module.restore(dict(np.load(weights)), work.params), config.device), weights
    graph = work.blobs.path(fitted.blobs[Blob.GRAPH])
    OnnxModel(onnxruntime.datasets.get_example("sigmoid.onnx"))
    return lambda: OnnxModel(str(graph), work.threads), graph


def _quality(
    scores: NDArray[np.float64], events: tuple[Event, ...], work: Work
) -> tuple[metrics.Quality | None, str | None]:
    if work.task.entity.events is None:
        return None, "no quality: there are no labels"
    try:
        return metrics.quality(scores, events, work.task.buffer), None
    except ValueError as one_class:
        return None, f"no quality: {one_class}"


def _alarms(
    scores: NDArray[np.float64], test: Part, events: tuple[Event, ...], work: Work, fitted: Fitted
) -> tuple[Alarms, ...]:
    if Blob.HELD_OUT not in fitted.blobs:
        return ()
    (held_out,) = work.blobs.arrays(fitted.blobs[Blob.HELD_OUT])
    history = alarms.history_rows(fitted.window, work.smooth)
    return tuple(
        alarms.judge(scores, held_out, rate, test, events, fitted.delay, history)
        for rate in alarms.ALARM_RATES
    )
