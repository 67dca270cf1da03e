"""Isolation Forest (Liu, Ting and Zhou, 2008): scikit-learn's trees in one tree-ensemble operator."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest

from engine.data.model import Part, Rows
from engine.detectors.graph import ML_DOMAIN, Graph, chunk_for
from engine.detectors.model import Model, Skip
from engine.detectors.scaler import Standardiser
from engine.detectors.spec import Params


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    rows, signals = train.rows.shape
    if rows < 2:
        raise Skip(f"isolating a row takes at least 2 training rows, not {rows}")
    # scikit-learn takes a signal whose range is below 1e-7 for a constant, whatever its unit.
    standardiser = Standardiser.of(train.rows)
    table = standardiser(train.rows)
    forest = IsolationForest(n_estimators=params["trees"], random_state=seed).fit(table)
    trees = [estimator.tree_ for estimator in forest.estimators_]

    def export() -> bytes:
        graph = Graph(signals)
        both_signs = graph.op("Concat", "rows", graph.op("Neg", "rows"), axis=1)
        ensemble = graph.op("TreeEnsembleRegressor", both_signs, **_ensemble(trees, standardiser))
        path = graph.op("Reshape", ensemble, [-1])
        if standardiser.constant.any():
            path = _shortened(graph, path, standardiser)
        exponent = graph.op("Mul", path, np.float32(-np.log(2) / average_path(forest.max_samples_)))
        return graph.serialise(graph.op("Exp", exponent))

    nodes = sum(tree.node_count for tree in trees)
    return Model(export, parameters=nodes + 2 * signals, chunk=chunk_for(signals))


def average_path(rows: int) -> float:
    """The paper's c(n): how many more splits it takes, on average, to isolate one of so many rows."""
    if rows <= 2:
        return rows - 1
    return float(2 * (np.log(rows - 1) + np.euler_gamma) - 2 * (rows - 1) / rows)


def _ensemble(trees: Sequence[Any], standardiser: Standardiser) -> dict[str, Any]:
    """The attributes of a TreeEnsembleRegressor from rows and their negatives to the mean path length.

    ONNX Runtime is faster when most rows fail a node's test and all tests are alike. So where most rows
    would pass `x <= t`, the node asks for the opposite, `-x <= -next(t)`, and swaps its children.
    """
    table: dict[str, list[Any]] = defaultdict(list)

    def add(prefix: str, **fields: Any) -> None:
        for name, value in fields.items():
            table[f"{prefix}_{name}"].append(value)

    signals, features = len(standardiser.mean), np.concatenate([tree.feature for tree in trees]).clip(0)
    raw = _in_raw_units(
        np.concatenate([tree.threshold for tree in trees]),
        Standardiser(*(each[features] for each in standardiser)),
    )
    thresholds = np.split(raw, np.cumsum([tree.node_count for tree in trees[:-1]], dtype=np.intp))
    for number, (tree, threshold) in enumerate(zip(trees, thresholds, strict=True)):
        left, right, sizes = tree.children_left, tree.children_right, tree.n_node_samples
        depths = tree.compute_node_depths() - 1
        swap = sizes[left] > sizes[right]
        splits = zip(
            np.where(swap, tree.feature + signals, tree.feature).tolist(),
            np.where(swap, -np.nextafter(threshold, np.inf), threshold).tolist(),
            np.where(swap, right, left).tolist(),
            np.where(swap, left, right).tolist(),
            strict=True,
        )
        for node, (column, limit, passed, failed) in enumerate(splits):
            add("nodes", treeids=number, nodeids=node, values=limit)
            if passed < 0:
                add("nodes", modes="LEAF", featureids=0, truenodeids=0, falsenodeids=0)
                path = float(depths[node] + average_path(sizes[node]))
                add("target", treeids=number, nodeids=node, ids=0, weights=path)
            else:
                add("nodes", modes="BRANCH_LEQ", featureids=column, truenodeids=passed, falsenodeids=failed)
    return {"domain": ML_DOMAIN, "n_targets": 1, "aggregate_function": "AVERAGE", **table}


def _in_raw_units(thresholds: NDArray[np.float64], standardiser: Standardiser) -> Rows:
    """The largest float32 whose z-score is at most each threshold, by bisection over all of them in order."""

    def value(rank: NDArray[np.int64]) -> Rows:
        return np.copysign(np.abs(rank).astype(np.int32).view(np.float32), np.float32(rank))

    last = int(np.finfo(np.float32).max.view(np.int32))
    rank = np.full(len(thresholds), -last)
    for step in 2 ** np.arange(31, -1, -1):
        ahead = np.minimum(rank + step, last - 1)
        rank = np.where(standardiser(value(ahead)) <= thresholds, ahead, rank)
    return value(rank)


def _shortened(graph: Graph, path: str, standardiser: Standardiser) -> str:
    """The expected path of a row in which signals have moved that were constant in training.

    No tree splits on those. Had the row been in a tree's sample, each split would have picked one of them
    with a probability p, and isolated it at once: a path of h splits becomes (1 - (1 - p)^h) / p.
    """
    constant = standardiser.constant
    values = graph.op("Gather", graph.columns(), np.flatnonzero(constant))
    moved = graph.op("Sign", graph.op("Abs", graph.op("Sub", values, standardiser.mean[constant, None])))
    count = graph.column_sums(moved, int(constant.sum()))
    choices = graph.op("Add", count, np.float32(max(1, int((~constant).sum()))))
    p, one = graph.op("Div", count, choices), graph.constant(np.float32(1))
    survives = graph.op("Pow", graph.op("Sub", one, p), path)
    expected = graph.op("Div", graph.op("Sub", one, survives), p)
    return graph.op("Where", graph.op("Greater", count, np.float32(0)), expected, path)
