"""The baseline: a row's mean squared z-score."""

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
        squares = graph.op("Mul", z, z)
        graph.column_sums(squares, signals, 1 / signals)
        return graph.serialise(squares)

    return Model(export, parameters=2 * signals, chunk=chunk_for(signals))
