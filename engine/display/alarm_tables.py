"""The alarm log as tables: entry by entry, and its totals per signal and per kind of fault."""

from collections import defaultdict
from dataclasses import dataclass

from engine import text
from engine.display.table import EXPORT_ONLY, Column, Table
from engine.display.tables import outcome
from engine.measure.alarm_log import AlarmEntry, AlarmLog, Outcome


@dataclass
class Total:
    """`named` are the caught faults whose first suspect was right.

    A false alarm counts for its first suspect.
    """

    name: str = ""
    faults: int = 0
    caught: int = 0
    named: int = 0
    false_alarms: int = 0


def entries(log: AlarmLog) -> Table[AlarmEntry]:
    clocked = any(entry.start_s is not None for entry in log.entries)
    known = 0 if any(entry.kind for entry in log.entries) else EXPORT_ONLY
    several = len({entry.entity for entry in log.entries}) > 1
    columns: list[Column[AlarmEntry]] = [
        outcome("outcome", lambda e: e.outcome.value),
        Column("entity", lambda e: e.entity, left=True, least=12, optional=3 if several else EXPORT_ONLY),
        Column(
            "at", lambda e: e.start_s, text.clock, name="start, s", optional=0 if clocked else EXPORT_ONLY
        ),
        Column("row", lambda e: e.start, text.number, optional=EXPORT_ONLY if clocked else 0),
        Column(
            "lasts",
            lambda e: e.seconds,
            text.duration,
            name="lasts, s",
            optional=4 if clocked else EXPORT_ONLY,
        ),
        Column("rows", lambda e: e.stop - e.start, text.number, optional=EXPORT_ONLY if clocked else 4),
        Column("kind", lambda e: e.kind, left=True, optional=known),
        Column("signal", lambda e: e.signal, left=True, least=14, optional=known),
        Column("strength", lambda e: e.strength, lambda size: f"{text.number(size)} σ", optional=known or 5),
        Column("peak", lambda e: e.peak, lambda peak: f"{peak:.3g}", name="peak score", optional=6),
        Column("threshold", lambda e: e.threshold, optional=EXPORT_ONLY),
        Column("rows to detect", lambda e: e.rows_to_detect, optional=EXPORT_ONLY),
        Column(
            "suspects in Python" if log.rough_suspects else "suspects",
            lambda e: ", ".join(e.suspects),
            left=True,
            least=14,
        ),
    ]
    return Table(
        "alarms", columns, log.entries, lambda e: (e.entity, e.start, e.outcome is Outcome.FALSE),
        {"configuration": log.label}, "No fault, and no false alarm.",
    )  # fmt: skip


def by_signal(log: AlarmLog) -> Table[Total]:
    return _totals(log, "signal")


def by_kind(log: AlarmLog) -> Table[Total]:
    return _totals(log, "kind")


def _totals(log: AlarmLog, by: str) -> Table[Total]:
    totals: dict[str, Total] = defaultdict(Total)
    for entry in log.entries:
        if entry.outcome is not Outcome.FALSE:
            total = totals[getattr(entry, by) or "not known"]
            total.faults, total.caught = total.faults + 1, total.caught + (entry.outcome is Outcome.CAUGHT)
            total.named += entry.suspects[:1] == (entry.signal,)
        elif by == "signal":
            totals[entry.suspects[0]].false_alarms += 1
    for name, total in totals.items():
        total.name = name
    known = 1 if any(entry.signal for entry in log.entries) and not log.rough_suspects else EXPORT_ONLY
    columns: list[Column[Total]] = [
        Column(by, lambda total: total.name, left=True),
        Column("faults", lambda total: total.faults),
        Column("caught", lambda total: total.caught),
        Column(
            "named",
            lambda total: total.named,
            name="first suspect right",
            heading="named first",
            optional=known,
        ),
    ]
    if by == "signal":
        columns.append(
            Column("false", lambda total: total.false_alarms, name="false alarms", heading="false alarms")
        )
    rows = sorted(totals.values(), key=lambda total: (-total.false_alarms, total.name))
    return Table(f"alarms-by-{by}", columns, rows, lambda total: total.name, {"configuration": log.label})
