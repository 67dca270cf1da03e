"""The classical detectors through the scorer, against pyod with the same parameters."""

import importlib
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

from pyod.models.copod import COPOD
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest
from pyod.models.lof import LOF
from pyod.models.pca import PCA

from benchmarks.harness import Result, Workload, race, workloads
from engine.data.model import Part
from engine.detectors import registry
from engine.detectors.scaler import Standardiser
from engine.ladder.scaling import baseline
from engine.runtime.scorer import OnnxModel, Scorer

PEERS = {
    "hbos": lambda params: HBOS(n_bins=params["bins"]),
    "copod": lambda params: COPOD(),
    "lof": lambda params: LOF(n_neighbors=params["neighbours"]),
    "iforest": lambda params: IForest(n_estimators=params["trees"], random_state=0),
    "pca": lambda params: PCA(n_components=params["variance"], standardization=False),
}


def compare(name: str, workload: Workload) -> Iterator[Result]:
    detector = registry.find(name)
    params = baseline(detector)
    # pyod's LOF keeps every row that it is given, so both sides get no more than ours would keep.
    train, test = workload.train.rows[: params.get("references")], workload.test.rows
    model = importlib.import_module(detector.module).fit(Part(train), params, 0, "cpu")
    scorer = Scorer(OnnxModel(model.export()), train.shape[1], chunk=model.chunk)

    # pyod gets its rows standardised beforehand, while our time includes that step.
    mean, scale, _ = Standardiser.of(train)
    peer: Any = PEERS[name](params).fit((train - mean) / scale)
    scaled = (test - mean) / scale
    peer.decision_function(scaled[:8])

    ours, theirs = cycle(test), cycle(scaled[:, None])
    single = race(lambda: scorer.step(next(ours)), lambda: peer.decision_function(next(theirs)))
    yield Result(f"{name}, one sample", workload.name, single[0], "pyod", single[1], target=10)
    batch = race(lambda: scorer.batch(test), lambda: peer.decision_function(scaled))
    yield Result(f"{name}, batch", workload.name, batch[0], "pyod", batch[1], 2, f"{len(test):,} rows")


def run(data: Path | None) -> Iterator[Result]:
    for workload in workloads(data):
        for name in PEERS:
            yield from compare(name, workload)
