"""Operators that repeat a step along a sequence, or that hold a graph."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from engine.codegen.builder import Builder, Tensor
from engine.codegen.ir import Expr, apply
from engine.codegen.lowering import Node, Rule, Value, tensor_of
from engine.codegen.operators.layers import dense

Cell = Callable[[Builder, list[Tensor], list[Tensor], Sequence[Tensor]], list[Tensor]]
"""From each gate's part of the input and of the hidden state, and the states, to the next states."""


def _scan(node: Node) -> list[Tensor]:
    for name in ("scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"):
        if any(node.get(name, ())):
            raise node.refusal(name)
    body, tensors, sequences = node.get("body"), node.tensors, node.get("num_scan_inputs")

    def step(inputs: Sequence[Tensor]) -> list[Tensor]:
        given = {each.name: tensor for each, tensor in zip(body.input, inputs, strict=True)}
        return [tensor_of(value) for value in node.lowering.graph(body, {**node.scope, **given})]

    return node.builder.scan(tensors[:-sequences], tensors[-sequences:], step)


def _branch(node: Node) -> list[Value]:
    return node.lowering.graph(
        node.get("then_branch" if node.constant(0).item() else "else_branch"), node.scope
    )


def _gate(builder: Builder, function: str, given: Tensor, recalled: Tensor) -> Tensor:
    return builder.map(lambda given, recalled: apply(function, given + recalled), given, recalled)


def _plain(
    builder: Builder, given: list[Tensor], recalled: list[Tensor], states: Sequence[Tensor]
) -> list[Tensor]:
    return [_gate(builder, "tanh_of", given[0], recalled[0])]


def _gru(
    builder: Builder, given: list[Tensor], recalled: list[Tensor], states: Sequence[Tensor]
) -> list[Tensor]:
    update, reset = (_gate(builder, "sigmoid", given[at], recalled[at]) for at in range(2))
    fresh = _gate(builder, "tanh_of", given[2], builder.map(Expr.__mul__, reset, recalled[2]))
    return [
        builder.map(lambda update, fresh, last: fresh + update * (last - fresh), update, fresh, states[0])
    ]


def _lstm(
    builder: Builder, given: list[Tensor], recalled: list[Tensor], states: Sequence[Tensor]
) -> list[Tensor]:
    functions = "sigmoid", "sigmoid", "sigmoid", "tanh_of"
    input_gate, output_gate, forget_gate, candidate = map(
        partial(_gate, builder), functions, given, recalled, strict=True
    )
    cell = builder.map(
        lambda f, last, i, new: f * last + i * new, forget_gate, states[1], input_gate, candidate
    )
    return [builder.map(lambda o, cell: o * apply("tanh_of", cell), output_gate, cell), cell]


def _recurrent(cell: Cell, kept: int, usual: list[bytes], node: Node) -> list[Tensor]:
    node.require(direction="forward", layout=0, clip=None, input_forget=0)
    if node.has(4) or node.has(7) or node.get("activations", usual) != usual:
        raise node.refusal("lengths, peepholes or other activations")
    if cell is _gru and not node.get("linear_before_reset"):
        raise node.refusal("linear_before_reset = 0")
    builder, (_, units, hidden) = node.builder, node[2].shape
    weights = node[1][0], node[2][0]
    biases = node[3].reshape(2, units) if node.has(3) else Tensor.of(np.zeros((2, units)))
    zeros = Tensor.of(np.zeros((node[0].shape[1], hidden)))
    starts = [node[at][0] if node.has(at) else zeros for at in range(5, 5 + kept)]

    def gates(at: int, x: Tensor) -> list[Tensor]:
        whole = dense(builder, x, weights[at], biases[at])
        return [whole[:, first : first + hidden] for first in range(0, units, hidden)]

    def step(inputs: Sequence[Tensor]) -> list[Tensor]:
        states = cell(builder, gates(0, inputs[-1]), gates(1, inputs[0]), inputs[:-1])
        return [*states, states[0]]

    *states, sequence = builder.scan(starts, [node[0]], step)
    return [sequence[:, None], *(state[None] for state in states)]


RULES: dict[str, Rule] = {
    "GRU": partial(_recurrent, _gru, 1, [b"Sigmoid", b"Tanh"]),
    "If": _branch,
    "LSTM": partial(_recurrent, _lstm, 2, [b"Sigmoid", b"Tanh", b"Tanh"]),
    "RNN": partial(_recurrent, _plain, 1, [b"Tanh"]),
    "Scan": _scan,
}
