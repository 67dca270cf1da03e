"""The columns and words that several screens use."""

from collections.abc import Callable
from typing import Any

from ecolad_tui.sheet import Column
from engine import text
from engine.detectors.spec import Runtime
from engine.ladder.cells import Config
from engine.ladder.scaling import Change
from engine.selection.question import Question

_SIGNS = {
    "feasible": ("✔", "good"),
    "ok": ("✔", "good"),
    "batch-only": ("◐", "warn"),
    "over-limit": ("⊘", "warn"),
    "too-slow": ("✘", "bad"),
    "failed": ("!", "bad"),
    "incomplete": ("◌", ""),
    "skipped": ("◌", "warn"),
}

CHANGES: list[Column[Change]] = [
    Column("parameter", lambda change: change.name, left=True),
    Column("role", lambda change: change.role, left=True, optional=2),
    Column("baseline", lambda change: change.baseline),
    Column("scaled", lambda change: change.scaled),
    Column("final", lambda change: change.final, tone=lambda c: "main" if c.final != c.baseline else ""),
    Column("repair", lambda change: change.reason, left=True, optional=1, tone=lambda _: "warn"),
]


def outcome(title: str, value: Callable[[Any], str]) -> Column[Any]:
    """A verdict or a status, with a sign that says in shape what the colour says."""
    return Column(title, value, signed, left=True, tone=lambda row: tone(value(row)))


def signed(word: str) -> str:
    return f"{_SIGNS[word][0]} {word}"


def tone(word: str) -> str:
    return _SIGNS[word][1]


def projected(question: Question, show: Callable[[float], str]) -> Callable[[float], str]:
    """Marks a figure that was worked out for an ECU and not measured."""
    return (lambda value: f"~{show(value)}") if question.ecu else show


def projection_note(question: Question) -> str:
    return f" · ~ projected for {question.ecu.name}" if question.ecu else ""


def name_of(config: Config) -> str:
    """The detector, with its overrides and any runtime but the usual one."""
    usual = config.runtime in (Runtime.ONNX, Runtime.PYOD)
    return config.variant if usual else f"{config.variant} {config.runtime.removeprefix('onnx-')}"


def short_name(config: Config) -> str:
    return f"{name_of(config)} s={config.scale:g}" + (f" {config.threads}t" if config.threads > 1 else "")


def scale(value: float) -> str:
    return f"{value:.2f}" if round(value, 2) == value else text.number(value)
