"""A forest of regression trees, as nested comparisons of integers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from engine.codegen.builder import Tensor
from engine.codegen.c_text import render
from engine.codegen.ir import INT, Buffer, Routine, apply
from engine.codegen.lowering import Node, Rule, tensor_of
from engine.codegen.operators.arithmetic import as_float

_TESTS = {b"BRANCH_LEQ": "<=", b"BRANCH_LT": "<", b"BRANCH_GTE": ">=", b"BRANCH_GT": ">"}
_TESTS |= {b"BRANCH_EQ": "==", b"BRANCH_NEQ": "!="}
_MIRRORED = str.maketrans("<>", "><")
_FIELDS = ("modes", "featureids", "truenodeids", "falsenodeids")
_LEAF_STEPS = 2**16 - 1
"""A leaf is one of so many steps between the lowest and the highest, which one instruction can load."""
_MOST_DEPTH = 60


@dataclass
class _Tree:
    """`nodes` and `leaves` are by id; a leaf has no test.

    `limits` fills with the thresholds as `lines` comes to them.
    """

    nodes: dict[int, tuple[str, int, int, int, int]] = field(default_factory=dict)
    leaves: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    limits: list[int] = field(default_factory=list)

    def lines(self, node: Node, at: int, low: float, step: float, depth: int = 1) -> Iterator[str]:
        (test, feature, passed, failed, limit), indent = self.nodes[at], "  " * depth
        if depth > _MOST_DEPTH:
            raise node.refusal(f"trees of over {_MOST_DEPTH} levels")
        if not test:
            yield f"{indent}return leaf(sum + {round((self.leaves[at] - low) / step)});"
            return
        yield f"{indent}if (x[{feature}] {test} t[{len(self.limits)}]) {{"
        self.limits.append(limit)
        yield from self.lines(node, passed, low, step, depth + 1)
        yield f"{indent}}}"
        yield from self.lines(node, failed, low, step, depth)


def _features(node: Node) -> Tensor:
    """Of features that come with their negatives, which is a trick for ONNX Runtime, the first half."""
    made = {name: each for each in node.lowering.model.graph.node for name in each.output}
    joined = made.get(node.proto.input[0])
    negated = made.get(joined.input[-1]) if joined and joined.op_type == "Concat" else None
    mirrored = joined and negated and negated.op_type == "Neg" and negated.input[:] == joined.input[:-1]
    return (
        tensor_of(node.scope[negated.input[0]]) if negated and mirrored and node[0].shape[0] == 1 else node[0]
    )


def _trees(node: Node, width: int) -> list[_Tree]:
    bits = np.array(node.get("nodes_values"), np.float32).view(np.int32)
    limits = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits).tolist()
    trees: dict[int, _Tree] = defaultdict(_Tree)
    columns = (node.get(f"nodes_{name}") for name in ("treeids", "nodeids", *_FIELDS))
    for tree, at, mode, feature, passed, failed, limit in zip(*columns, limits, strict=True):
        test = _TESTS.get(mode, "")
        if feature >= width:
            test, feature, limit = test.translate(_MIRRORED), feature - width, -limit
        trees[tree].nodes[at] = test, feature, passed, failed, limit
    columns = (node.get(f"target_{name}") for name in ("treeids", "nodeids", "weights"))
    for tree, at, weight in zip(*columns, strict=True):
        trees[tree].leaves[at] += weight
    return list(trees.values())


def _forest(node: Node) -> Tensor:
    node.require(
        n_targets=1, post_transform="NONE", nodes_values_as_tensor=None, target_weights_as_tensor=None
    )
    if (how := node.get("aggregate_function", "SUM")) not in ("SUM", "AVERAGE"):
        raise node.refusal(f"aggregate_function = {how}")
    builder, features = node.builder, _features(node)
    trees = _trees(node, features.shape[1])
    leaves = [tree.leaves[at] for tree in trees for at, own in tree.nodes.items() if not own[0]]
    low = min(leaves)
    step = (max(leaves) - low) / min(_LEAF_STEPS, (2**31 - 1) // len(trees)) or 1.0
    bodies = ["\n".join(tree.lines(node, next(iter(tree.nodes)), low, step)) for tree in trees]
    keys = builder.map(partial(apply, "sortable_bits", integer=True), builder.map(as_float, features))
    keys, sums = builder.contiguous(keys), Tensor.empty((keys.shape[0], 1), INT)
    limits = np.array([*(limit for tree in trees for limit in tree.limits), 0], np.int32)
    name, counts = f"tree{len(builder.steps)}", [len(tree.limits) for tree in trees]
    body = render("forest.c", name=name, rows=keys.shape[0], width=keys.shape[1], counts=counts)
    reads = {"keys": keys.buffer, "limits": Buffer(len(limits), INT, limits)}
    preamble = render("trees.c", name=name, bodies=bodies, counts=counts)
    builder.routine(Routine("Forest", body, reads, {"sums": sums.buffer}, 10 * len(trees), preamble))
    share = 1 / len(trees) if how == "AVERAGE" else 1
    start = low * len(trees) * share + sum(node.get("base_values", ()))
    return builder.map(lambda total: as_float(total) * (step * share) + start, sums)


RULES: dict[str, Rule] = {"TreeEnsembleRegressor": _forest}
