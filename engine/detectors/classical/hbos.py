"""Histogram-based outlier score (Goldstein and Dengel, 2012)."""

import numpy as np

from engine.data.model import Part, Rows
from engine.detectors.graph import INT32, Graph, chunk_for
from engine.detectors.model import Model
from engine.detectors.spec import Params

# Counts that stand in for none: an empty bin is rarer than any seen, and a value out of range rarer still.
_EMPTY_BIN = 0.5
_OUT_OF_RANGE = 0.25


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    rows, signals = train.rows.shape
    bins = params["bins"]
    lowest, highest = train.ranges
    # Halving is exact, and keeps a range as wide as float32's own from overflowing.
    factor = np.float32(0.5 if np.abs(train.ranges).max() > np.finfo(np.float32).max / 2 else 1)
    low, width = factor * lowest, _bin_width(factor * highest - factor * lowest, bins)
    counts = np.full((signals, bins + 1), _OUT_OF_RANGE)
    for signal, values in enumerate(train.rows.T):
        # The graph's own float32 arithmetic, so that a value on an edge is scored by the bin that counted it.
        index = ((factor * values - low[signal]) / width[signal]).astype(np.intp)
        counts[signal, :bins] = np.maximum(np.bincount(index, minlength=bins), _EMPTY_BIN)
    surprise = np.log(rows / counts).astype(np.float32)

    def export() -> bytes:
        graph = Graph(signals)
        values = graph.columns() if factor == 1 else graph.op("Mul", graph.columns(), factor)
        position = graph.op("Div", graph.op("Sub", values, low[:, None]), width[:, None])
        # Index -1 and index `bins` both reach the last column.
        index = graph.op("Floor", graph.op("Clip", position, np.float32(-1), np.float32(bins)))
        found = graph.op("GatherElements", surprise, graph.op("Cast", index, to=INT32), axis=1)
        return graph.serialise(graph.column_sums(found, signals), graph.op("Transpose", found))

    return Model(export, parameters=surprise.size + 2 * signals, chunk=chunk_for(signals))


def _bin_width(span: Rows, bins: int) -> Rows:
    """Just wide enough for the maximum to fall in the last bin. A constant signal gets next to no width."""
    width: Rows = np.maximum(span / np.float32(bins), np.finfo(np.float32).tiny)
    while (narrow := span / width >= bins).any():
        width[narrow] = np.nextafter(width[narrow], np.inf)
    return width
