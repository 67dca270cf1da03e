"""The squared distance from a row to the span of the leading principal components."""

import numpy as np

from engine.data.model import Part
from engine.detectors.classical.graph import Graph, chunk_for
from engine.detectors.model import Model
from engine.detectors.scaler import standardiser
from engine.detectors.spec import Params


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    mean, scale = standardiser(train.rows)
    signals = len(mean)
    z = ((train.rows - mean) / scale).astype(np.float64)
    variances, components = np.linalg.eigh(z.T @ z)
    explained = np.concatenate(([0], variances[::-1].cumsum()))
    # With every component kept, all rows would score 0.
    kept = min(int(np.argmax(explained >= params["variance"] * explained[-1])), signals - 1)
    # Projecting on the other components gives the error without subtracting two nearly equal rows.
    residual = components[:, : signals - kept].T.astype(np.float32)

    def export() -> bytes:
        graph = Graph(signals)
        error = graph.op("MatMul", residual, graph.z_scores(mean, scale))
        graph.column_sums(graph.op("Mul", error, error), len(residual))
        return graph.serialise()

    return Model(export, parameters=residual.size + 2 * signals, chunk=chunk_for(signals))
