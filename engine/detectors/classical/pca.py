"""The squared distance from a row to the span of the leading principal components."""

import numpy as np

from engine.data.model import Part
from engine.detectors.graph import Graph, chunk_for
from engine.detectors.model import Model
from engine.detectors.scaler import Standardiser, in_blocks
from engine.detectors.spec import Params


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    standardiser, signals = Standardiser.of(train.rows), train.rows.shape[1]
    products = np.zeros((signals, signals))
    for z in (standardiser(block).astype(np.float64) for block in in_blocks(train.rows)):
        products += z.T @ z
    variances, components = np.linalg.eigh(products)
    explained = np.concatenate(([0], variances[::-1].cumsum()))
    # With a component for every signal that varies, any values of those would score 0.
    varying = np.count_nonzero(products.diagonal())
    kept = min(int(np.argmax(explained >= params["variance"] * explained[-1])), max(0, int(varying) - 1))
    minor, leading = np.split(components.T.astype(np.float32), [signals - kept])
    # The error is the projection on the minor components, or what is left after that on the leading ones.
    by_leading = 0 < 2 * len(leading) < len(minor)
    basis = leading if by_leading else minor

    def export() -> bytes:
        graph = Graph(signals)
        z, directions = graph.z_scores(standardiser), graph.constant(basis)
        error = graph.op("MatMul", directions, z)
        if by_leading:
            error = graph.op("Gemm", directions, error, z, transA=1, alpha=-1.0)
        return graph.serialise(graph.op("ReduceSumSquare", error, [0], keepdims=0))

    return Model(export, parameters=basis.size + 2 * signals, chunk=chunk_for(signals))
