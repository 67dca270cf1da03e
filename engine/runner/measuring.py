"""In a worker: what an artifact costs. It is timed in a fresh process, with the host to itself."""

from pathlib import Path

from engine.data.stored import load_part
from engine.evaluation import stream_check
from engine.ladder.tiers import CPU
from engine.mcu.targets import TARGETS
from engine.measure.memory import PeakMemory
from engine.measure.threads import cap_torch, observed_limits, verify_cap
from engine.runner.steps import Counted, CountStep, Timed, TimeStep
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
    stream_check.require_equal(
        scores[:settled], evaluated, _spread(step), "of the timed pass", "that were judged"
    )
    return Timed(timed, limits, memory_bytes)


def count(step: CountStep) -> Counted:
    # It loads onnx and the emulator, which a worker that only times has no use for.
    from engine.evaluation.firmware import Firmware, settings_of

    model, blobs = step.model, Blobs(Path(step.folder))
    assert model.artifact
    settings = settings_of(model, [model.entity], step.point)
    firmware = Firmware(model, blobs, settings, load_part(blobs, step.rows), blobs.arrays(step.scores)[0])
    return Counted(firmware.cost(model.artifact.artifact_id, TARGETS[step.target], step.most_flash))


def _spread(step: TimeStep) -> float:
    """One window that differs shows in every row whose score it goes into."""
    shape = step.model.fit.shape
    return step.model.backend.may_differ * (shape.delay + shape.smooth)
