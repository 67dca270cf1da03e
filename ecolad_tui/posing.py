"""Reads the typed fields as the engine's question."""

from dataclasses import replace

from ecolad_tui.asked import Asked
from engine import text
from engine.measure.alarms import DEFAULT_ALARM_RATE
from engine.selection.ecu import load_ecu, parse_bytes
from engine.selection.question import Metric, Mode, Question, parse_delay, parse_tau
from store.errors import UserError


def pose(asked: Asked) -> Question:
    tau = parse_tau(asked.tau)
    if not (asked.threads.strip().isdecimal() and len(asked.threads) < 10):
        raise UserError(f"The thread budget must be a whole number, not {asked.threads!r}.")
    coverage, rate = _number("coverage", asked.min_coverage), _number("alarm rate", asked.alarm_rate)
    return Question(
        dataset=asked.dataset,
        host=asked.host,
        tau=tau,
        threads=int(asked.threads),
        mode=Mode.BATCH if asked.mode == Mode.BATCH else Mode.STREAM,
        min_coverage=1.0 if coverage is None else coverage,
        rank_by=next((metric for metric in Metric if metric == asked.rank_by), Metric.AUC_PR),
        alarm_rate=DEFAULT_ALARM_RATE if rate is None else rate,
        max_memory=parse_bytes(asked.max_memory) if asked.max_memory else None,
        max_delay=parse_delay(asked.max_delay, tau) if asked.max_delay else None,
        max_false_alarms=_number("false alarms", asked.max_false_alarms, shares=False),
        ecu=load_ecu(asked.ecu) if asked.ecu else None,
    )


def with_ecu(asked: Asked, path: str) -> Asked:
    """A profile brings its own thread budget."""
    return replace(asked, ecu=path, threads=str(load_ecu(path).threads))


def _number(what: str, written: str, shares: bool = True) -> float | None:
    if not written:
        return None
    value, unit = text.split_quantity(written)
    if value != value or unit not in (("", "%") if shares else ("",)):
        raise UserError(f"Cannot read the {what} {written!r}.", "Give a number.")
    return round(value / 100, 12) if unit else value
