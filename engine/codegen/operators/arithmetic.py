"""Operators that work element by element."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from onnx import helper

from engine.codegen.bounds import within
from engine.codegen.builder import Formula, Quantised, Tensor
from engine.codegen.ir import Expr, apply, number
from engine.codegen.lowering import Node, Rule, along

_EXACT_INTEGERS = 2**23
_MOST_FACTORS = 16


def test(op: str, one: Expr, other: Expr | float) -> Expr:
    return apply(op, one, other, integer=True)


def choose(condition: Expr, one: Expr | float, other: Expr | float) -> Expr:
    like = next((each.integer for each in (one, other) if isinstance(each, Expr)), False)
    return apply(
        "?", condition, *(each if isinstance(each, Expr) else number(each, like) for each in (one, other))
    )


def larger(one: Expr, other: Expr | float) -> Expr:
    return apply("larger_int" if one.integer else "larger", one, other)


def smaller(one: Expr, other: Expr | float) -> Expr:
    return apply("smaller_int" if one.integer else "smaller", one, other)


def relu(x: Expr) -> Expr:
    return larger(x, 0) if x.integer else apply("relu", x)


def magnitude(x: Expr) -> Expr:
    return larger(x, -x) if x.integer else apply("magnitude", x)


def as_float(x: Expr) -> Expr:
    return apply("(float)", x, integer=False) if x.integer else x


def _as_int(x: Expr) -> Expr:
    if x.integer:
        return x
    return apply(
        "(int32_t)", x if within(x, -(2**30), 2**30) else apply("clamp_abs", x, 2.0**31 - 128), integer=True
    )


def _floor(x: Expr) -> Expr:
    if within(x, -_EXACT_INTEGERS, _EXACT_INTEGERS):
        return as_float(apply("floor_to_int", x, integer=True))
    return apply("floor_of", x)


def _power(x: Expr, exponent: Expr) -> Expr:
    if exponent.op == "number" and abs(count := exponent.number) <= _MOST_FACTORS and not (4 * count) % 1:
        if count < 0:
            return apply("/", 1, _power(x, number(-count)))
        if count % 1:
            return _power(apply("root_of", x), number(2 * count))
        return reduce(Expr.__mul__, [x] * int(count)) if count else number(1, x.integer)
    value = apply("power_of", as_float(x), as_float(exponent))
    return _as_int(apply("round_of", value)) if x.integer else value


def _product(one: Expr, other: Expr) -> Expr:
    return next(
        (b for a, b in ((one, other), (other, one)) if a.op == "number" and a.number == 1), one * other
    )


def _sum(*terms: Expr) -> Expr:
    return reduce(Expr.__add__, [each for each in terms if each.op != "number" or each.number] or terms)


_FUNCTIONS = {
    "Asinh": "asinh_of", "Cos": "cos_of", "Erf": "erf_of", "Exp": "exp_of", "Log": "log_of",
    "Round": "round_of",
    "Sigmoid": "sigmoid", "Sin": "sin_of", "Softplus": "softplus", "Sqrt": "root_of", "Tanh": "tanh_of",
}  # fmt: skip
_TESTS = {
    "Less": "<",
    "LessOrEqual": "<=",
    "Greater": ">",
    "GreaterOrEqual": ">=",
    "Equal": "==",
    "Xor": "!=",
}
_FORMULAS: dict[str, Formula] = {
    **{name: partial(apply, function) for name, function in _FUNCTIONS.items()},
    **{name: partial(test, op) for name, op in _TESTS.items()},
    "Abs": magnitude,
    "Add": _sum,
    "And": Expr.__mul__,
    "Ceil": lambda x: -_floor(-x),
    "Div": Expr.__truediv__,
    "Floor": _floor,
    "IsNaN": lambda x: apply("is_nan", x, integer=True),
    "Max": lambda *all_of: reduce(larger, all_of),
    "Mean": lambda *terms: _sum(*terms) / len(terms),
    "Min": lambda *all_of: reduce(smaller, all_of),
    "Neg": Expr.__neg__,
    "Not": lambda x: test("==", x, 0),
    "Or": larger,
    "Pow": _power,
    "PRelu": lambda x, slope: choose(test("<", x, 0), x * slope, x),
    "Reciprocal": lambda x: apply("/", 1, x),
    "Sign": lambda x: choose(test(">", x, 0), number(1, x.integer), choose(test("<", x, 0), -1, x)),
    "Softsign": lambda x: x / (magnitude(x) + 1),
    "Sub": Expr.__sub__,
    "Sum": _sum,
    "Where": choose,
}


def _with_attributes(formula: Formula, **defaults: float) -> Rule:
    def rule(node: Node) -> Tensor:
        given = [node.get(name, default) for name, default in defaults.items()]
        return node.builder.map(lambda *inputs: formula(*inputs, *given), *node.tensors)

    return rule


def _relu(node: Node) -> Tensor:
    result, parts = node.builder.map(relu, node[0]), node[0].quantised
    if not parts or parts.zero.values.any():
        return result
    return replace(result, quantised=parts._replace(codes=node.builder.map(relu, parts.codes)))


def _clip(node: Node) -> Tensor:
    low, high = (node[at] if node.has(at) else None for at in (1, 2))
    if not (low and high):
        node.require(min=None, max=None)
        return node.builder.map(larger if low else smaller, *node.tensors) if low or high else node[0]
    formula: Callable[[Expr, Expr, Expr], Expr] = partial(apply, "clipped")
    if node[0].integer:
        formula = lambda x, low, high: smaller(larger(x, low), high)  # noqa: E731
    return node.builder.map(formula, *node.tensors)


def _cast(node: Node) -> Tensor:
    """Doubles become floats, and all wider integers take 32 bits."""
    wanted = helper.tensor_dtype_to_np_dtype(node.get("to"))
    if wanted.kind == "b":
        return node.builder.map(lambda x: test("!=", x, 0), node[0])
    if wanted.kind not in "fiu" or wanted == np.float16:
        raise node.refusal(f"the type {wanted}")
    if wanted.itemsize < 4:
        return node.builder.contiguous(node.builder.map(_as_int, node[0], dtype=wanted))
    unchanged = node[0].integer == (wanted.kind != "f")
    source = node[0]
    result = source if unchanged else node.builder.map(as_float if wanted.kind == "f" else _as_int, source)
    if source.is_constant and source.buffer.dtype == np.int8 and not unchanged:
        grid = (Tensor.of(each).broadcast(source.shape) for each in (0, 1.0))
        return replace(result, quantised=Quantised(source, *grid))
    return result


def _multiply(node: Node) -> Tensor:
    one, other = node.tensors
    result, parts = node.builder.map(_product, one, other), one.quantised
    if not (parts and parts.codes.is_constant and other.is_constant and result.shape == one.shape):
        return result
    scale = Tensor.of(parts.scale.values * other.values).broadcast(one.shape)
    return replace(result, quantised=parts._replace(scale=scale))


def _grid(node: Node) -> tuple[Tensor, Tensor]:
    """The zero and the scale of a conversion, for each element."""
    node.require(block_size=0)
    shape = node[0].shape
    given = node.constant(2) if node.has(2) else np.uint8(0), node.constant(1)
    zero, scale = (Tensor.of(along(np.asarray(each), node.get("axis", 1), len(shape) or 1)) for each in given)
    return zero.broadcast(shape), scale.broadcast(shape)


def _dequantise(node: Node) -> Tensor:
    parts = Quantised(node[0], *_grid(node))
    result = node.builder.map(lambda code, zero, scale: as_float(_sum(code, _negated(zero))) * scale, *parts)
    return replace(result, quantised=parts)


def _negated(x: Expr) -> Expr:
    return number(-x.number, x.integer) if x.op == "number" else -x


def _quantise(node: Node) -> Tensor:
    (zero, scale), parts = _grid(node), node[0].quantised
    dtype = node.constant(2).dtype if node.has(2) else np.dtype(np.uint8)
    if parts and not parts.zero.values.any():
        ratio = Tensor.of(parts.scale.values / scale.values)
        steps = node.builder.map(lambda code, ratio: as_float(code) * ratio, parts.codes, ratio)
    else:
        steps = node.builder.map(Expr.__truediv__, node[0], scale)

    def code(x: Expr, zero: Expr) -> Expr:
        rounded = _sum(apply("round_to_int", x, integer=True), zero)
        return smaller(larger(rounded, np.iinfo(dtype).min), np.iinfo(dtype).max)

    return node.builder.map(code, steps, zero, dtype=dtype)


RULES: dict[str, Rule] = {
    **{name: _with_attributes(formula) for name, formula in _FORMULAS.items()},
    "Cast": _cast,
    "Clip": _clip,
    "DequantizeLinear": _dequantise,
    "Elu": _with_attributes(
        lambda x, alpha: choose(test("<", x, 0), (apply("exp_of", x) - 1) * alpha, x), alpha=1.0
    ),
    "HardSigmoid": _with_attributes(lambda x, a, b: apply("clipped", x * a + b, 0, 1), alpha=0.2, beta=0.5),
    "LeakyRelu": _with_attributes(partial(apply, "leaky"), alpha=0.01),
    "Mul": _multiply,
    "QuantizeLinear": _quantise,
    "Relu": _relu,
}
