"""Local outlier factor (Breunig et al., 2000) against a fixed set of distinct training rows."""

from functools import partial

import numpy as np
from sklearn.neighbors import NearestNeighbors

from engine.data.model import Part, Rows
from engine.detectors.graph import Graph, chunk_for
from engine.detectors.model import Model, Skip
from engine.detectors.scaler import Standardiser
from engine.detectors.spec import Params

# In standard deviations. Without a floor, nearly equal rows have a density without bound.
SHORTEST_REACH = 0.01
# Distances by matrix product are rounded, so they only shortlist: this many rows beyond the neighbours.
_SPARE = 10
_TIE = 1e-5
_FARTHEST = 100
"""In standard deviations. A row further out takes the neighbours it has here, before all tie in float32."""
_GROUP = 8  # A power of two.


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    standardiser = Standardiser.of(train.rows)
    reference = _distinct_sample(standardiser(train.rows), params["references"], seed)
    rows, signals = reference.shape
    if rows < 2:
        raise Skip(f"a neighbourhood takes at least 2 distinct training rows, not {rows}")
    k = min(params["neighbours"], rows - 1)
    distances, neighbours = NearestNeighbors(n_neighbors=k).fit(reference.astype(np.float64)).kneighbors()
    radius = np.maximum(distances[:, -1], SHORTEST_REACH)
    density = 1 / np.maximum(distances, radius[neighbours]).mean(axis=1)

    def export() -> bytes:
        graph, count = Graph(signals), min(k + _SPARE, rows)
        z, table = graph.op("Transpose", graph.z_scores(standardiser)), graph.constant(reference)
        farthest = np.float32(np.linalg.norm(reference, axis=1).max() + _FARTHEST)
        length = graph.op("Max", graph.op("ReduceL2", z, [1]), farthest)
        near, beyond = (
            graph.op("Div", z, graph.op("Div", length, farthest)),
            graph.op("Sub", length, farthest),
        )
        search = partial(_shortlist, reference=reference, count=count)
        shortlist = graph.function("Nearest", search, near, table, count=count)
        offsets = graph.op("Sub", graph.op("Gather", table, shortlist), graph.op("Unsqueeze", near, [1]))
        squares = graph.op("ReduceSumSquare", offsets, [2], keepdims=0)
        weights = _membership(graph, squares, count - k + 1)
        reach = graph.op("Add", graph.op("Sqrt", squares), beyond)
        reach = graph.op("Max", reach, graph.op("Gather", radius.astype(np.float32), shortlist))
        around = graph.op("Gather", density.astype(np.float32), shortlist)
        means = [
            graph.op("ReduceSum", graph.op("Mul", each, weights), [1], keepdims=0) for each in (reach, around)
        ]
        return graph.serialise(graph.op("Mul", *means))

    return Model(export, parameters=rows * (signals + 2) + 2 * signals, chunk=chunk_for(rows, 800_000))


def _membership(graph: Graph, squares: str, rank_from_end: int) -> str:
    """Each row's weight in the neighbourhood. As in the paper, a tie with the last neighbour is in it.

    Signals with coarse steps tie all the time. The edge is a steep slope, so that rounding decides nothing.
    """
    farthest = graph.op_with_outputs(2, "TopK", squares, [rank_from_end], sorted=0)[0]
    edge = graph.op("Add", graph.op("ReduceMin", farthest, [1]), np.float32(1e-30))
    past = graph.op("Div", graph.op("Sub", squares, edge), graph.op("Mul", edge, np.float32(_TIE)))
    inside = graph.op("Clip", graph.op("Sub", np.float32(2), past), np.float32(0), np.float32(1))
    return graph.op("Div", inside, graph.op("ReduceSum", inside, [1]))


def _distinct_sample(z: Rows, most: int, seed: int) -> Rows:
    """Distinct rows in a random order. Copies of a row would be each other's neighbours, at distance 0."""
    # Adding 0 turns -0.0 into 0.0, and rows compare much faster as bytes.
    as_bytes = np.ascontiguousarray(z + 0).view(f"V{z.itemsize * z.shape[1]}").ravel()
    _, distinct = np.unique(as_bytes, return_index=True)
    return z.take(np.random.default_rng(seed).permutation(np.sort(distinct))[:most], axis=0)


def _shortlist(graph: Graph, z: str, table: str, reference: Rows, count: int) -> str:
    """The indices `[n, count]` of the nearest reference rows, by z·r - |r|²/2, the part that depends on r."""
    levels = 0
    while len(reference) >= 2 * count * _GROUP ** (levels + 1):
        levels += 1
    padding = -len(reference) % _GROUP**levels
    halves = np.square(reference, dtype=np.float64).sum(axis=1) / 2
    last_row = np.concatenate((halves, np.full(padding, 1e38)), dtype=np.float32)[None]
    # The runtime folds these constants as it loads, so the file holds the reference rows only once.
    columns = graph.op("Pad", graph.op("Neg", graph.op("Transpose", table)), [0, 0, 0, padding])
    matrix = graph.op("Concat", columns, last_row, axis=0)
    rough = graph.op("MatMul", graph.op("Pad", z, [0, 0, 0, 1], np.float32(1)), matrix)
    return _smallest_by_groups(graph, rough, last_row.size, count, levels)


def _smallest_by_groups(graph: Graph, values: str, width: int, count: int, levels: int) -> str:
    """The smallest values lie in the groups with the smallest minima, and minima cost far less than TopK."""
    if not levels:
        return _smallest(graph, values, count)
    groups = width // _GROUP
    minima = graph.op("ReduceMin", graph.op("Reshape", values, [-1, _GROUP, groups]), [1], keepdims=0)
    best = graph.op("Unsqueeze", _smallest_by_groups(graph, minima, groups, count, levels - 1), [1])
    places = np.arange(_GROUP)[:, None]
    members = graph.op("Add", best, places * groups)
    found = graph.op("GatherElements", values, graph.op("Flatten", members), axis=1)
    # TopK keeps a heap, which hardly changes if the minima come first. XOR moves each one to place 0.
    lowest = graph.op("ArgMin", graph.op("Reshape", found, [-1, _GROUP, count]), axis=1)
    order = graph.op("BitwiseXor", lowest, places)
    members = graph.op("Flatten", graph.op("GatherElements", members, order, axis=1))
    chosen = _smallest(graph, graph.op("GatherElements", values, members, axis=1), count)
    return graph.op("GatherElements", members, chosen, axis=1)


def _smallest(graph: Graph, values: str, count: int) -> str:
    return graph.op_with_outputs(2, "TopK", values, [count], largest=0, sorted=0)[1]
