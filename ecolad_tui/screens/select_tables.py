"""The tables of the Select screen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ecolad_tui.screens.view import NO_RUNS
from ecolad_tui.state import AppState
from engine import text
from engine.display import tables
from engine.display.table import Column, Table
from engine.selection.candidate import Candidate
from engine.selection.coverage import Coverage

_LONG = {
    "caught": "faults caught",
    "false/h": "false alarms per hour",
    "false/1k": "false alarms per 1,000 rows",
    "at most": "false alarms at most (95%)",
    "named": "first suspect right",
    "detect": "time to detect",
    "wps": "windows per second",
    "p99": "p99 latency",
    "size": "model size",
    "delay": "delay in rows",
}


def configurations(state: AppState) -> Table[Candidate]:
    return replace(tables.ranked(state.answer), empty=NO_RUNS)


def fault_kinds(state: AppState, row: Candidate) -> Table[tuple[str, float]]:
    columns: list[Column[tuple[str, float]]] = [
        Column("fault kind", lambda kind: kind[0], left=True),
        Column("AUC-PR", lambda kind: kind[1], lambda value: f"{_bar(value)}  {text.quality(value)}"),
    ]
    return Table(
        "fault-kinds",
        columns,
        list(row.kind_auc_pr.items()),
        key=lambda kind: kind[0],
        basis={"configuration": row.config.label} | state.basis(projected=False),
        empty="Only injected faults have kinds.",
    )


def _bar(share: float, cells: int = 20) -> str:
    return ("■" * round(share * cells)).ljust(cells, "·")


def figures(state: AppState, rows: Sequence[Candidate]) -> Table[tuple[str, ...]]:
    """Every figure of one configuration, or of two side by side."""
    answer = state.answer
    lines = [
        (_LONG.get(column.title, column.title), *map(column.text, rows))
        for column in tables.candidate_columns(answer)
        if column.title not in ("detector", "scale", "threads", "runtime", "searched", "spread", "reason")
    ]
    kinds = [row.kind_auc_pr for row in rows]
    lines += [(f"AUC-PR, {kind}", *(text.quality(own.get(kind)) for own in kinds)) for kind in kinds[-1]]
    if len(answer.matrix.entities) > 1:
        for found in zip(*map(answer.entities, rows), strict=True):
            lines.append((f"AUC-PR on {found[0].entity}", *(text.quality(e.auc_pr, e.spread) for e in found)))
    columns: list[Column[tuple[str, ...]]] = [Column("figure", lambda line: line[0], left=True)]
    columns += [
        Column(state.answer.matrix.label_of(row.config, short=True), partial(_item, at))
        for at, row in enumerate(rows, 1)
    ]
    return Table("figures", columns, lines, key=lambda line: line[0], basis=state.basis())


def _item(at: int, line: tuple[str, ...]) -> str:
    return line[at]


def detectors(state: AppState) -> Table[Coverage]:
    return tables.coverages(state.answer.matrix, state.answer.question, state.answer.detectors)
