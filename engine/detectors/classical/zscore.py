"""The baseline: a row's mean squared z-score."""

import numpy as np

from engine.data.model import Part
from engine.detectors.classical.graph import Graph, chunk_for
from engine.detectors.model import Model
from engine.detectors.scaler import standardiser
from engine.detectors.spec import Params


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    mean, scale = standardiser(train.rows)
    signals = len(mean)

    def export() -> bytes:
        graph = Graph(signals)
        z = graph.z_scores(mean, scale)
        graph.op("MatMul", graph.op("Mul", z, z), np.full(signals, 1 / signals, dtype=np.float32))
        return graph.serialise()

    return Model(export, parameters=2 * signals, chunk=chunk_for(signals))
