"""The C of a whole monitor: the program, with bad samples, smoothing, threshold, debounce and suspect."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.codegen.c_text import c_names, c_type, functions_for, render
from engine.codegen.ir import narrowest
from engine.codegen.program import Program
from engine.data.model import Signal
from engine.detectors.model import Skip
from engine.runtime.debounce import Debounce
from engine.runtime.scorer import PATIENCE_ROWS
from engine.text import size
from store.errors import UserError
from store.records import Shape

DEFAULT_PREFIX = "monitor"
_PREFIX = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,23}")
_TAKEN = ("selftest", "math", "stdbool", "stdint", "stdio", "features")
"""A header of such a name would hide one that the code includes."""
_MOST_WEIGHT_BYTES = 32_000_000
_ROUNDING = 4e-6
"""A threshold may be a score that recurs. Summed in another order, that score must not come out above it."""


@dataclass(frozen=True)
class Settings:
    """All of a monitor but its model. Without a `threshold`, only a missing signal is an alarm.

    `about` are lines for the header.
    """

    signals: Sequence[Signal]
    shape: Shape
    patience: Sequence[int] = (PATIENCE_ROWS,)
    rate_hz: float | None = None
    threshold: float | None = None
    debounce: Debounce = field(default_factory=Debounce)
    about: Sequence[str] = ()
    prefix: str = DEFAULT_PREFIX


def check_prefix(prefix: str) -> None:
    if not _PREFIX.fullmatch(prefix) or prefix.lower() in _TAKEN:
        raise UserError(
            f"--prefix cannot be {prefix!r}.",
            "Give up to 24 letters, digits and underscores that start with a letter, and not "
            f"{', '.join(_TAKEN)}.",
        )


def monitor_files(program: Program, settings: Settings) -> dict[str, str]:
    """The header and the source, by their names."""
    if program.weight_bytes > _MOST_WEIGHT_BYTES:
        raise Skip(
            f"its weights take {size(program.weight_bytes)}, and C is made for up to "
            f"{size(_MOST_WEIGHT_BYTES)}"
        )
    patience = np.broadcast_to(settings.patience, program.signals).clip(max=2**31 - 2)
    threshold = math.inf if settings.threshold is None else settings.threshold
    spans = {"covering": settings.shape.delay + 1, "recent": settings.shape.smooth}
    values = vars(settings) | {
        "program": program,
        "PREFIX": settings.prefix.upper(),
        "names": c_names(signal.name for signal in settings.signals),
        "patience": patience,
        "age_type": c_type(narrowest(patience + 1)),
        "threshold": threshold + _ROUNDING * abs(threshold),
        "means": [(name, span) for name, span in spans.items() if span > 1],
        "rough": program.rough_suspects,
        "c_type": c_type,
    }
    code, tables = render("monitor.c", **values), render("tables.c", **values)
    infinite = "FLOAT_INF" * ("FLOAT_INF" in tables or "FLOAT_NAN" in tables)
    head = render("head.c", **values, functions=functions_for(f"{code} {infinite}"))
    return {
        f"{settings.prefix}.h": render("monitor.h", **values) + "\n",
        f"{settings.prefix}.c": "\n\n".join([head, tables, code]) + "\n",
    }
