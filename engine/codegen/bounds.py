"""The range that an expression can take at each point, so that safe indices and casts need no check."""

import numpy as np

from engine.codegen.ir import Access, Array, Expr

Range = tuple[Array, Array]
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_INT32 = np.iinfo(np.int32)


def bounds_of(expr: Expr) -> Range | None:
    """None if it may be anything, or NaN."""
    if expr.op == "number":
        return np.array(expr.number, float), np.array(expr.number, float)
    if expr.op in COMPARISONS:
        return np.array(0.0), np.array(1.0)
    if isinstance(expr, Access):
        return _of_load(expr)
    if expr.op == "clipped":
        low, high = map(bounds_of, expr.args[1:])
        return (np.minimum(low[0], high[0]), high[1]) if low and high else None
    if not (expr.integer or expr.op == "(float)") or not all(found := list(map(bounds_of, expr.args))):
        return None
    result = _of_integers(expr.op, [each for each in found if each])
    return result if result and result[0].min() >= _INT32.min and result[1].max() <= _INT32.max else None


def within(expr: Expr, low: float, high: float) -> bool:
    found = bounds_of(expr)
    return bool(found and found[0].min() >= low and found[1].max() <= high)


def _of_load(load: Access) -> Range | None:
    buffer = load.buffer
    known = buffer.bounds if buffer.values is None else (buffer.values, buffer.values)
    if known is None:
        return None
    if load.args or load.advance:
        return np.array(known[0].min(), float), np.array(known[1].max(), float)
    return known[0][load.offsets].astype(float), known[1][load.offsets].astype(float)


def _of_integers(op: str, args: list[Range]) -> Range | None:
    (low, high), (last_low, last_high) = args[0], args[-1]
    if op in ("(float)", "(int32_t)", "floor_to_int"):
        return np.floor(low), np.ceil(high)
    if op == "+":
        return low + last_low, high + last_high
    if op == "-":
        return low - last_high, high - last_low
    if op == "*":
        corners = np.broadcast_arrays(*(one * other for one in args[0] for other in args[1]))
        return np.min(corners, axis=0), np.max(corners, axis=0)
    if op == "?":
        return np.minimum(args[1][0], last_low), np.maximum(args[1][1], last_high)
    return None
