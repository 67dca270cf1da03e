"""The baseline: a row's mean squared z-score."""

from engine.data.model import Part
from engine.detectors.graph import Graph, chunk_for
from engine.detectors.model import Model
from engine.detectors.scaler import Standardiser
from engine.detectors.spec import Params


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    standardiser, signals = Standardiser.of(train.rows), train.rows.shape[1]

    def export() -> bytes:
        graph = Graph(signals)
        z = graph.z_scores(standardiser)
        squares = graph.op("Mul", z, z)
        return graph.serialise(
            graph.column_sums(squares, signals, 1 / signals), graph.op("Transpose", squares)
        )

    return Model(export, parameters=2 * signals, chunk=chunk_for(signals))
