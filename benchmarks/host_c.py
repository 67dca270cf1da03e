"""The runtime `c` on this host: one sample against ONNX Runtime, and a batch against pyod."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from benchmarks.classical import PEERS
from benchmarks.harness import Result, Workload, fitted, race, synthetic, workloads
from engine import text
from engine.backends._library import Library, build
from engine.data.model import Part
from engine.detectors import registry
from engine.detectors.model import Model
from engine.detectors.scaler import Standardiser
from engine.evaluation.stored_model import scorer_for
from engine.ladder.scaling import baseline
from engine.runner.fitting import shape_of
from engine.runtime.scorer import OnnxModel, Scorer

DETECTORS = ("zscore", "pca", "hbos", "copod", "lof", "iforest", "observer")
ROWS = 4096


def scorers(model: Model, signals: int) -> list[Scorer]:
    """In C, and in ONNX Runtime."""
    graph = model.export()
    with tempfile.NamedTemporaryFile() as file:
        file.write(build(graph, model.window, model.state))
        file.flush()
        runtimes = Library(Path(file.name), model.window), OnnxModel(graph)
    return [scorer_for(each, signals, shape_of(model, {}), model.state) for each in runtimes]


def compare(name: str, workload: Workload) -> Iterator[Result]:
    params = baseline(registry.find(name))
    train, test = workload.train.rows[: params.get("references")], workload.test.rows[:ROWS]
    ours, theirs = scorers(fitted(name, Part(train), brief=True), train.shape[1])
    rows = cycle(test)
    steps = race(*(lambda own=scorer: own.step(next(rows)) for scorer in (ours, theirs)), rounds=9)
    batches = race(*(partial(scorer.batch, test) for scorer in (ours, theirs)))
    # A gateway calls the C itself, and a batch is one such call for each row.
    remark = f"without Python: {text.duration(batches[0] / len(test))}"
    yield Result(f"`{name}`, one sample", workload.name, steps[0], "ONNX Runtime", steps[1], 5, remark)
    if name in ("iforest", "lof"):
        standardiser = Standardiser.of(train)
        peer, scaled = PEERS[name](params).fit(standardiser(train)), standardiser(test)
        best = min(zip(batches, ("c", "onnx"), (ours, theirs), strict=True))
        times = race(partial(best[2].batch, test), partial(peer.decision_function, scaled))
        yield Result(
            f"`{name}`, {len(test):,} rows", workload.name, times[0], "pyod", times[1], 2, f"by `{best[1]}`"
        )


def run(data: Path | None) -> Iterator[Result]:
    for workload in (*workloads(data), synthetic(20_000, 10)):
        for name in DETECTORS:
            yield from compare(name, workload)
