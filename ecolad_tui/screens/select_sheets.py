"""The tables of the Select screen."""

from collections.abc import Sequence
from functools import partial

from ecolad_tui.screens.columns import name_of, outcome, projected, scale, short_name
from ecolad_tui.sheet import EXPORT_ONLY, Column, Sheet
from ecolad_tui.situation import Situation
from engine import text
from engine.selection import wording
from engine.selection.answer import Answer, EntityRow
from engine.selection.capacity import false_alarm_unit
from engine.selection.coverage import Reach
from engine.selection.question import Metric
from engine.selection.verdicts import Row

_LONG = {
    "caught": "faults caught",
    "false/h": "false alarms per hour",
    "false/1k": "false alarms per 1,000 rows",
    "detect": "time to detect",
    "wps": "windows per second",
    "p99": "p99 latency",
    "size": "model size",
    "delay": "delay in rows",
}


def _columns(answer: Answer) -> list[Column[Row]]:
    grid, question = answer.grid, answer.question
    marked, metric, unit = partial(projected, question), question.rank_by, false_alarm_unit(grid)
    labelled = 0 if grid.events else EXPORT_ONLY

    def rank(optional: int, shown: object) -> int:
        return optional if shown else EXPORT_ONLY

    columns: list[Column[Row]] = [
        Column("detector", lambda r: name_of(r.config), left=True),
        Column("scale", lambda r: r.config.scale, scale),
        Column("threads", lambda r: r.config.threads, optional=rank(1, question.threads > 1)),
        Column("runtime", lambda r: r.config.runtime, left=True, optional=EXPORT_ONLY),
        Column(
            metric.label,
            lambda r: r.quality,
            cell=lambda r: text.quality(r.quality, r.spread),
            optional=labelled,
        ),
        Column("spread", lambda r: r.spread, text.quality, name="spread over seeds", optional=EXPORT_ONLY),
        Column("seeds", lambda r: r.seeds, optional=EXPORT_ONLY),
        Column("lift", lambda r: r.lift, text.times, optional=rank(7, grid.events)),
        Column(
            "caught",
            lambda r: r.events_caught,
            lambda caught: f"{text.number(caught)}/{grid.events}",
            name="faults caught",
            optional=rank(2, grid.events),
        ),
        Column(
            "false/h" if grid.rate_hz else "false/1k",
            lambda r: r.false_alarms,
            cell=partial(wording.false_alarms, question),
            name=f"false alarms per {unit}",
            optional=2,
        ),
        Column(
            "detect",
            lambda r: r.rows_to_detect,
            cell=partial(wording.time_to_detect, grid),
            name="rows to detect",
            optional=rank(6, grid.events),
        ),
        Column(
            "coverage", lambda r: r.coverage, marked(text.percent), optional=rank(5, len(grid.entities) > 1)
        ),
        Column("wps", lambda r: r.wps, marked(text.rate), name="windows per second", optional=4),
        Column("p99", lambda r: r.latency_p99_us, marked(text.micros), name="p99 latency, µs", optional=3),
        Column("noisy timing", lambda r: "yes" if r.noisy else "no", optional=EXPORT_ONLY),
        Column("size", lambda r: r.model_bytes, text.size, name="model bytes", optional=9),
        Column("memory", lambda r: r.memory_bytes, marked(text.size), name="memory bytes", optional=10),
        Column("delay", lambda r: r.delay, text.number, name="delay, rows", optional=11),
        Column("headroom", lambda r: r.headroom or None, marked(text.times)),
        outcome("verdict", lambda r: r.verdict),
        Column("reason", lambda r: r.reason, left=True, optional=8, least=44),
    ]
    if metric is not Metric.AUC_PR:
        columns.insert(7, Column("AUC-PR", lambda r: r.auc_pr, text.quality, optional=rank(3, grid.events)))
    return columns


def configurations(situation: Situation) -> Sheet[Row]:
    answer = situation.answer
    return Sheet(
        "select",
        _columns(answer),
        answer.rows,
        key=lambda row: row.config,
        basis=situation.basis(),
        empty="No run within this thread budget yet. Press r to run what is missing.",
        dim=lambda row: not row.accepted,
    )


def entities(situation: Situation, row: Row) -> Sheet[EntityRow]:
    marked = partial(projected, situation.answer.question)
    columns: list[Column[EntityRow]] = [
        Column("entity", lambda e: e.entity, left=True),
        Column("AUC-PR", lambda e: e.auc_pr, cell=lambda e: text.quality(e.auc_pr, e.spread)),
        Column("spread", lambda e: e.spread, name="spread over seeds", optional=EXPORT_ONLY),
        Column("chance", lambda e: e.anomaly_rate, text.quality, optional=2),
        Column("wps", lambda e: e.wps, marked(text.rate), name="windows per second", optional=3),
        Column("p99", lambda e: e.latency_p99_us, marked(text.micros), name="p99 latency, µs", optional=1),
        outcome("speed", lambda e: e.verdict),
    ]
    basis = {"configuration": row.config.label} | situation.basis()
    return Sheet("entities", columns, situation.answer.entities(row), key=lambda e: e.entity, basis=basis)


def fault_kinds(situation: Situation, row: Row) -> Sheet[tuple[str, float]]:
    columns: list[Column[tuple[str, float]]] = [
        Column("fault kind", lambda kind: kind[0], left=True),
        Column("AUC-PR", lambda kind: kind[1], lambda value: f"{_bar(value)}  {text.quality(value)}"),
    ]
    return Sheet(
        "fault-kinds",
        columns,
        list(situation.answer.grid.kind_auc_pr.get(row.index, {}).items()),
        key=lambda kind: kind[0],
        basis={"configuration": row.config.label} | situation.basis(projected=False),
        empty="Only injected faults have kinds.",
    )


def _bar(share: float, cells: int = 20) -> str:
    return ("■" * round(share * cells)).ljust(cells, "·")


def figures(situation: Situation, rows: Sequence[Row]) -> Sheet[tuple[str, ...]]:
    """Every figure of one configuration, or of two side by side."""
    answer = situation.answer
    lines = [
        (_LONG.get(column.title, column.title), *map(column.text, rows))
        for column in _columns(answer)
        if column.title not in ("detector", "scale", "threads", "runtime", "spread", "reason")
    ]
    kinds = [answer.grid.kind_auc_pr.get(row.index, {}) for row in rows]
    lines += [(f"AUC-PR, {kind}", *(text.quality(own.get(kind)) for own in kinds)) for kind in kinds[-1]]
    if len(answer.grid.entities) > 1:
        for found in zip(*map(answer.entities, rows), strict=True):
            lines.append((f"AUC-PR on {found[0].entity}", *(text.quality(e.auc_pr, e.spread) for e in found)))
    columns: list[Column[tuple[str, ...]]] = [Column("figure", lambda line: line[0], left=True)]
    columns += [Column(short_name(row.config), partial(_item, at)) for at, row in enumerate(rows, 1)]
    return Sheet("figures", columns, lines, key=lambda line: line[0], basis=situation.basis())


def _item(at: int, line: tuple[str, ...]) -> str:
    return line[at]


def detectors(situation: Situation) -> Sheet[Reach]:
    question = situation.answer.question
    mode, marked = question.mode, partial(projected, question)
    columns: list[Column[Reach]] = [
        Column("detector", lambda reach: reach.detector, left=True),
        Column("coverage", lambda reach: reach.coverage(mode), marked(text.percent)),
        Column(
            "achievable", lambda r: r.achievable_auc_pr(mode), marked(text.quality), name="achievable AUC-PR"
        ),
    ]
    return Sheet(
        "detectors",
        columns,
        situation.answer.detectors,
        key=lambda reach: reach.detector,
        basis=situation.basis(),
        dim=lambda reach: not reach.coverage(mode),
    )
