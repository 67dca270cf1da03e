"""Copula-based outlier detection (Li et al., 2020), with the training distributions frozen."""

import numpy as np

from engine.data.model import Part, Rows
from engine.detectors.graph import INT32, Graph, chunk_for
from engine.detectors.model import Model
from engine.detectors.spec import Params

# Neighbouring values whose scores agree within this share are stored once, which keeps the model small.
_TOLERANCE = 9e-5


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    signals = train.rows.shape[1]
    tables = [_table(values) for values in train.rows.T]
    sizes = np.array([[len(keys)] for keys, _ in tables], dtype=np.int32)
    keys, surprise = (np.concatenate(pieces) for pieces in zip(*tables, strict=True))

    def export() -> bytes:
        graph = Graph(signals)
        values = graph.columns()
        key_table = graph.constant(keys)

        def look_up(table: str | Rows, index: str) -> str:
            # GatherElements is several times faster than Gather, but wants a flat index for a flat table.
            flat = graph.op("GatherElements", table, graph.op("Reshape", index, [-1]))
            return graph.op("Reshape", flat, [signals, -1])

        def ones_where(comparison: str, key: str) -> str:
            return graph.op("Cast", graph.op(comparison, key, values), to=INT32)

        # A binary search, in every signal's stretch of the table at once, for the last key up to the value.
        firsts = sizes.cumsum(axis=0, dtype=np.int32) - sizes
        index, left = graph.op("Expand", firsts, graph.op("Shape", values)), sizes
        while (half := left // 2).any():
            step = graph.constant(half)
            advance = ones_where("LessOrEqual", look_up(key_table, graph.op("Add", index, step)))
            index, left = graph.op("Add", index, graph.op("Mul", advance, step)), left - half
        beyond = ones_where("Less", look_up(key_table, index))
        found = look_up(surprise.ravel(), graph.op("Add", graph.op("Add", index, index), beyond))
        return graph.serialise(graph.column_sums(found, signals), graph.op("Transpose", found))

    return Model(export, parameters=keys.size + surprise.size, chunk=chunk_for(signals))


def _table(values: Rows) -> tuple[Rows, Rows]:
    """-inf and the distinct values, each with the score at that value and between it and the next."""
    distinct, counts = np.unique(values, return_counts=True)
    up_to = np.concatenate(([0], counts.cumsum()))
    below = np.concatenate(([0], up_to[:-1]))
    # The scored value counts as one more sample, so that no tail probability is 0.
    left = np.log((len(values) + 1) / (np.column_stack((up_to, up_to)) + 1))
    right = np.log((len(values) + 1) / (len(values) - np.column_stack((below, up_to)) + 1))
    centred = values.astype(np.float64) - values.mean(dtype=np.float64)
    skew = np.mean(centred * centred * centred)
    skewed = left * (skew <= 0) + right * (skew >= 0)
    keys = np.concatenate(([-np.inf], distinct), dtype=np.float32)
    surprise = np.maximum(skewed, (left + right) / 2)
    grade = np.floor(np.log(np.maximum(surprise, 1e-9)) / _TOLERANCE)
    needed = np.concatenate(([True], (grade[1:] != grade[:-1, 1:]).any(axis=1)))
    return keys[needed], surprise[needed].astype(np.float32)
