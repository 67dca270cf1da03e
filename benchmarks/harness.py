"""What the suites share: the workloads, the race between two callables, and the result."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine import text
from engine.data.load import load
from engine.data.model import Part
from engine.data.source import DEMO, Source
from engine.detectors import registry
from engine.detectors.model import Model
from engine.ladder.cells import Config, encode_overrides
from engine.ladder.scaling import final_params


@dataclass(frozen=True)
class Result:
    """Seconds per call, or what `show` says, for us and for the peer.

    `target` is the least ratio that we aim for.
    """

    what: str
    workload: str
    ours: float
    against: str = ""
    theirs: float | None = None
    target: float | None = None
    remark: str = ""
    show: Callable[[float | None], str] = text.duration


@dataclass(frozen=True)
class Workload:
    name: str
    train: Part
    test: Part


def synthetic(rows: int, signals: int, seed: int = 0) -> Workload:
    """Noisy mixtures of a few rhythms."""
    rng = np.random.default_rng(seed)
    sources = np.sin(np.arange(2 * rows)[:, None] / rng.uniform(5, 200, 6))
    table = sources @ rng.normal(size=(6, signals)) + rng.normal(0, 0.2, (2 * rows, signals))
    train, test = np.split(table.astype(np.float32), 2)
    return Workload(f"{signals} signals", Part(train), Part(test))


def workloads(data: Path | None) -> Iterator[Workload]:
    """The first SMD entity where the recordings are at hand, the demo, and 3 and 150 synthetic signals."""
    for name, path in (("SMD", data and str(data / "smd")), ("demo", DEMO)):
        if path:
            entity = load(Source(path)).entities[0]
            yield Workload(name, entity.train, entity.test)
    yield synthetic(20_000, 3)
    yield synthetic(20_000, 150)


def fitted(name: str, train: Part, brief: bool = False) -> Model:
    """At s = 1. A `brief` training gives the same model but for its weights."""
    detector = registry.find(name)
    overrides = {param.name: 30 for param in detector.params if brief and param.name == "steps"}
    params = final_params(Config(name, encode_overrides(overrides)).changes(*train.rows.shape))
    return registry.trainer(detector, params)(train, params, 0, "cpu")


def race(*calls: Callable[[], object], rounds: int = 3, block_s: float = 0.05) -> list[float]:
    """Median seconds per call of each callable. They take turns, so that a slow spell hits all alike."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, samples, strict=True):
            if seconds and seconds[0] > 1:
                continue
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < block_s:
                call()
                count += 1
            seconds.append(elapsed / count)
    return [statistics.median(seconds) for seconds in samples]
