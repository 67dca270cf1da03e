"""Scales a detector's parameters by their roles, then repairs them to fit the architecture and the data."""

import math
from typing import Any

from engine.detectors.spec import SHORTEST_WINDOW, Detector, Param, Params, Role
from store.records import Change

_EXPONENT = {Role.WORK: 1.0, Role.WIDTH: 0.5, Role.HEADS: 0.5, Role.DEPTH: 0.25, Role.WINDOW: 0.5}


def scale_value(role: Role, value: int, scale: float) -> int:
    return max(SHORTEST_WINDOW if role is Role.WINDOW else 1, round(math.pow(scale, _EXPONENT[role]) * value))


def baseline(
    detector: Detector, overrides: Params | None = None, signals: int | None = None
) -> dict[str, Any]:
    """The defaults for a recording with so many signals, and over them what was set."""
    defaults = {
        param.name: param.one_signal if signals == 1 and param.one_signal else param.default
        for param in detector.params
    }
    return defaults | dict(overrides or {})


def scale_params(detector: Detector, base: Params, scale: float, rows: int, signals: int) -> list[Change]:
    """Every parameter of `base` at this scale, for a training part of `rows` by `signals`."""
    declared = {param.name: param for param in detector.params}
    known = {"rows": rows, "signals": signals}
    changes = []
    for name, param in declared.items():
        value = base[name]
        scaled = scale_value(param.role, value, scale) if param.role else value
        final, reasons = _repair(param, value, scaled, known)
        if param.multiple_of:
            heads = base[param.multiple_of]
            divisible = _divisible(value, final, heads, scale_value(Role.HEADS, heads, scale))
            if divisible != final:
                final, reasons = divisible, [*reasons, f"must be a multiple of {param.multiple_of}"]
        known[name] = final
        changes.append(Change(name, param.role or "", value, scaled, final, "; ".join(reasons)))
    passed_on = [
        Change(name, "", value, value, value) for name, value in base.items() if name not in declared
    ]
    return changes + passed_on


def final_params(changes: list[Change]) -> dict[str, Any]:
    return {change.name: change.final for change in changes}


def _repair(param: Param, base: Any, value: Any, known: dict[str, int]) -> tuple[Any, list[str]]:
    reasons = []
    if param.role and value > base:
        value = base
        reasons.append("may not exceed its baseline")
    if param.at_most and value > known[param.at_most]:
        value = known[param.at_most]
        reasons.append(f"may not exceed {param.at_most} ({value})")
    if param.below and value >= known[param.below]:
        value = known[param.below] - 1
        reasons.append(f"must be below {param.below} ({value + 1})")
    if not isinstance(value, bool) and value < param.minimum:
        value = int(param.minimum)
        reasons.append(f"must be at least {value}")
    return value, reasons


def _divisible(base_width: int, width: int, base_heads: int, heads: int) -> int:
    """The largest multiple of `heads` within `width` that no higher scale undercuts.

    Rounding down alone would let a width grow as s falls: 47 becomes 44 with 4 heads, but 46 becomes 45
    with 3. So the narrowest width reached with each larger head count is a ceiling.
    """
    ceiling = base_width
    for more in range(base_heads, heads, -1):
        ceiling = min(ceiling, math.ceil(base_width * (more - 0.5) / base_heads - 0.5))
        ceiling = max(more, ceiling - ceiling % more)
    width = min(width, ceiling)
    return max(heads, width - width % heads)
