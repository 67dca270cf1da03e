"""In a fresh process, with the host to itself: loads an artifact and times it."""

from pathlib import Path

from engine.data.stored import load_part
from engine.evaluation import gate
from engine.ladder.tiers import CPU
from engine.measure.memory import PeakMemory
from engine.measure.threads import cap_torch, observed_limits, verify_cap
from engine.runner.steps import Timed, TimeStep
from engine.runtime import timing
from store.blobs import Blobs


def measure(step: TimeStep) -> Timed:
    model, blobs = step.model, Blobs(Path(step.folder))
    segments, trained = load_part(blobs, model.entity.test_blob).segments, model.trained(blobs)
    model.backend.start(trained)
    cap_torch(step.threads)
    memory = PeakMemory()
    scorer = model.scorer(blobs, step.threads, trained)
    timing.warm_up_stream(scorer, segments)
    memory_bytes = memory.grown_bytes() if model.backend.saved and model.fit.device == CPU else None

    timed, scores = timing.measure(scorer, segments, step.threads)
    limits = observed_limits() | getattr(scorer.model, "pools", {})
    verify_cap(step.threads, limits, timed.cpu_ratio)
    # The timed rows may end within a segment, where the last scores would have drawn on more windows.
    settled = max(0, len(scores) - scorer.delay)
    evaluated = blobs.arrays(step.scores)[0][:settled]
    gate.require_equal(scores[:settled], evaluated, _spread(step), "of the timed pass", "that were judged")
    return Timed(timed, limits, memory_bytes)


def _spread(step: TimeStep) -> float:
    """One window that differs shows in every row whose score it goes into."""
    shape = step.model.fit.shape
    return step.model.backend.may_differ * (shape.delay + shape.smooth)
