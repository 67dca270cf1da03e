"""What each table of an answer, a ladder and the store holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC
from functools import partial
from typing import Any

from engine import text
from engine.data.source import LabelOrigin
from engine.display import wording
from engine.display.table import EXPORT_ONLY, Column, Table
from engine.measure.budget import unit_name
from engine.selection.answer import EntityRow, Selection
from engine.selection.candidate import Candidate
from engine.selection.coverage import Coverage
from engine.selection.degradation import Ladder, LadderLine, Rung
from engine.selection.matrix import ResultMatrix
from engine.selection.question import Metric, Mode, Question
from store.records import AuditEvent, Change

MARKS = (
    "# marks a search's trial, ? a disturbed timing, ~ a figure projected or estimated for an ECU, and ! a "
    "threshold that does not carry over to the healthy test rows."
)
_SIGNS = {
    "feasible": ("✔", "good"), "ok": ("✔", "good"), "ready": ("✔", "good"), "caught": ("✔", "good"),
    "batch-only": ("◐", "warn"), "over-limit": ("⊘", "warn"), "unproven": ("○", "warn"), "missed": ("○",
    "warn"),
    "too-slow": ("✘", "bad"), "not-ready": ("✘", "bad"), "false alarm": ("✘", "bad"), "failed": ("!", "bad"),
    "incomplete": ("◌", ""), "skipped": ("◌", "warn"),
}  # fmt: skip
_EVENT_TONES = {"failed": "bad", "skipped": "warn", "repair": "warn", "ok": "good"}
_SENTENCE = 44
"""The cells that a column of sentences needs to be worth drawing."""

CHANGES: list[Column[Change]] = [
    Column("parameter", lambda change: change.name, left=True),
    Column("role", lambda change: change.role, left=True, optional=2),
    Column("baseline", lambda change: change.baseline),
    Column("scaled", lambda change: change.scaled),
    Column("final", lambda change: change.final, tone=lambda c: "main" if c.final != c.baseline else ""),
    Column("repair", lambda change: change.reason, left=True, optional=1, tone=lambda _: "warn"),
]
AUDIT: list[Column[AuditEvent]] = [
    Column(
        "logged (UTC)",
        lambda event: event.logged_at.replace(tzinfo=UTC),
        lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
        optional=1,
    ),
    Column("run", lambda event: event.run_id, lambda run_id: run_id[:8]),
    Column(
        "event", lambda event: event.event, left=True, tone=lambda event: _EVENT_TONES.get(event.event, "")
    ),
    Column(
        "detail",
        lambda event: event.detail,
        lambda detail: detail.partition("\n")[0],
        left=True,
        least=_SENTENCE,
    ),
]
RUNG_MEASURES: dict[str, Column[Rung]] = {
    "AUC-PR": Column("AUC-PR", lambda r: r.auc_pr, cell=lambda r: text.quality(r.auc_pr, r.spread)),
    "Time per 1,000 windows": Column(
        "per 1k",
        lambda r: r.ms_per_1k,
        lambda ms: text.duration(ms / 1e3),
        name="ms per 1k",
        heading="time per 1k",
    ),
    "Median windows per second": Column("wps", lambda r: r.wps, text.rate),
    "End-to-end windows per second": Column("e2e wps", lambda r: r.e2e_wps, text.rate),
    "Rank by AUC-PR": Column("rank", lambda r: r.rank, optional=4),
}
TRENDS: list[Column[LadderLine]] = [
    Column("drift", lambda line: line.rank_drift, lambda by: f"↑{by}" if by > 0 else f"↓{-by}" if by else "=",
           name="rank drift", heading="rank drift"),
    Column(
        "degradation", lambda line: ", ".join(line.degradation) or text.ABSENT, left=True,
        tone=lambda line: "good" if line.degradation == ("graceful",) else "warn" if line.degradation else "",
    ),
]  # fmt: skip


def outcome(title: str, value: Callable[[Any], str], optional: int = 0) -> Column[Any]:
    """A verdict or a status, with a sign that says in shape what the colour says."""
    return Column(title, value, signed, left=True, optional=optional, tone=lambda row: tone(value(row)))


def signed(word: str) -> str:
    return f"{sign(word)} {word}"


def sign(word: str) -> str:
    return _SIGNS[word][0]


def tone(word: str) -> str:
    return _SIGNS[word][1]


def projected(question: Question, show: Callable[[float], str]) -> Callable[[float], str]:
    """Marks a figure that was worked out for an ECU and not measured."""
    return (lambda value: f"~{show(value)}") if question.projected else show


def projection_note(question: Question) -> str:
    return f" · ~ projected for {question.ecu.name}" if question.ecu and question.projected else ""


def scale(value: float) -> str:
    return f"{value:.2f}" if round(value, 2) == value else text.number(value)


def quality_title(matrix: ResultMatrix, metric: str = "AUC-PR") -> str:
    return f"{metric} (injected)" if matrix.label_origin is LabelOrigin.INJECTED else metric


def basis(matrix: ResultMatrix, question: Question | None = None) -> dict[str, str]:
    """The columns that keep an exported table true on its own."""
    found = {"dataset": matrix.dataset.name, "labels": matrix.dataset.label_origin, "host": matrix.host}
    if not question:
        return found
    ecu = question.ecu.name if question.ecu and question.projected else ""
    return found | {"projected_for": ecu, "question": question.describe()}


def estimated(show: Callable[[float], str]) -> Callable[[float], str]:
    return lambda value: f"~{show(value)}"


_TARGET_COSTS: list[Column[Candidate]] = [
    Column("flash", lambda c: c.flash_bytes, text.size, name="flash bytes", optional=1),
    Column("RAM", lambda c: c.memory_bytes, text.size, name="RAM bytes", optional=1),
    Column("instructions", lambda c: c.instructions, text.rate, name="instructions, counted", optional=9),
    Column("cycles", lambda c: c.cycles, estimated(text.rate), name="cycles, estimated", optional=4),
    Column(
        "load", lambda c: c.load, estimated(text.percent), name="share of the core, estimated", optional=1
    ),
]


def _host_costs(question: Question) -> list[Column[Candidate]]:
    marked = partial(projected, question)
    return [
        Column("wps", lambda c: c.wps,
               cell=lambda c: (marked(text.rate)(c.wps) if c.wps else text.ABSENT) + "?" * c.noisy,
               name="windows per second", heading="windows/s", optional=4),
        Column("p99", lambda c: c.latency_p99_us, marked(text.micros), name="p99 latency, µs", optional=3),
        Column("disturbed timing", lambda c: "yes" if c.noisy else "no", optional=EXPORT_ONLY),
        Column("size", lambda c: c.model_bytes, text.size, name="model bytes", optional=9),
        Column("memory", lambda c: c.memory_bytes, marked(text.size), name="memory bytes", optional=10),
    ]  # fmt: skip


def candidate_columns(selection: Selection) -> list[Column[Candidate]]:
    matrix, question = selection.matrix, selection.question
    marked, metric, per = partial(projected, question), question.rank_by, unit_name(matrix.rate_hz)

    def rank(optional: int, shown: object) -> int:
        return optional if shown else EXPORT_ONLY

    def false_alarms(candidate: Candidate) -> str:
        return text.number(candidate.false_alarms) + "!" * (
            not wording.carries_over(question, candidate.alarms)
        )

    columns: list[Column[Candidate]] = [
        Column("detector", lambda c: matrix.name_of(c.config), left=True),
        Column("searched", lambda c: " ".join(c.config.settings) if c.searched else "",
               name="searched settings",
               optional=EXPORT_ONLY),
        Column("scale", lambda c: c.scale, scale),
        Column("threads", lambda c: c.threads, optional=rank(1, question.threads > 1)),
        Column("runtime", lambda c: c.runtime, left=True, optional=EXPORT_ONLY),
        Column(metric.label, lambda c: c.quality, cell=lambda c: text.quality(c.quality, c.spread),
               heading=quality_title(matrix, metric.label),
               optional=rank(0, matrix.events and metric is not Metric.CAUGHT)),
        Column("spread", lambda c: c.spread, text.quality, name="spread over seeds", optional=EXPORT_ONLY),
        Column("seeds", lambda c: c.seeds, optional=EXPORT_ONLY),
        Column("lift", lambda c: c.lift, text.times, optional=rank(7, matrix.events)),
        Column("caught", lambda c: c.events_caught, lambda caught: f"{caught}/{matrix.faults.sum():.0f}",
               name="faults caught", optional=rank(0, matrix.events)),
        Column("false/h" if matrix.rate_hz else "false/1k", lambda c: c.false_alarms, cell=false_alarms,
               name=f"false alarms per {per}"),
        Column("at most", lambda c: c.false_alarms_upper, text.number, name="false alarms, at most (95%)",
               optional=6),
        Column("healthy hours", lambda c: c.healthy_hours, text.number, optional=EXPORT_ONLY),
        outcome("readiness", lambda c: c.readiness, optional=2),
        Column("detect", lambda c: c.rows_to_detect, partial(wording.time_of_rows, matrix),
               name="rows to detect", heading="to detect", optional=rank(6, matrix.events)),
        Column("named", lambda c: c.named_share, text.percent, name="first suspect right", optional=12),
        Column("coverage", lambda c: c.coverage, marked(text.percent),
               optional=rank(5, len(matrix.entities) > 1)),
        *(_TARGET_COSTS if question.target else _host_costs(question)),
        Column("delay", lambda c: c.delay, text.number, name="delay, rows", optional=11),
        Column("headroom", lambda c: c.headroom or None, marked(text.times),
               optional=8 if question.target else 2),
        outcome("verdict", lambda c: c.verdict),
        Column("reason", lambda c: c.reason, left=True, optional=5, least=_SENTENCE),
    ]  # fmt: skip
    if metric is not Metric.AUC_PR:
        title = quality_title(matrix)
        columns.insert(
            7,
            Column(
                "AUC-PR", lambda c: c.auc_pr, text.quality, heading=title, optional=rank(3, matrix.events)
            ),
        )
    return columns


def ranked(selection: Selection, rows: Sequence[Candidate] | None = None) -> Table[Candidate]:
    return Table(
        "select",
        candidate_columns(selection),
        selection.configs if rows is None else rows,
        key=lambda candidate: candidate.config,
        basis=basis(selection.matrix, selection.question),
        dim=lambda candidate: not candidate.accepted,
    )


def entities(selection: Selection, candidate: Candidate) -> Table[EntityRow]:
    marked = estimated if selection.question.target else partial(projected, selection.question)
    columns: list[Column[EntityRow]] = [
        Column("entity", lambda e: e.entity, left=True),
        Column("AUC-PR", lambda e: e.auc_pr, cell=lambda e: text.quality(e.auc_pr, e.spread),
               heading=quality_title(selection.matrix)),
        Column("spread", lambda e: e.spread, name="spread over seeds", optional=EXPORT_ONLY),
        Column("chance", lambda e: e.anomaly_rate, text.quality, optional=4),
        Column("caught", lambda e: e.caught, cell=lambda e: f"{text.number(e.caught)}/{e.faults}",
               optional=1),
        Column("false", lambda e: e.false_alarms, text.number, name="false alarms", heading="false alarms",
               optional=1),
        Column("wps", lambda e: e.wps, marked(text.rate), name="windows per second", heading="windows/s",
               optional=3),
        Column("p99", lambda e: e.latency_p99_us, marked(text.micros), name="p99 latency, µs", optional=2),
        outcome("speed", lambda e: e.verdict),
        Column("run", lambda e: e.run_id, optional=9),
    ]  # fmt: skip
    about = {"configuration": candidate.config.label} | basis(selection.matrix, selection.question)
    return Table("entities", columns, selection.entities(candidate), lambda row: row.entity, about)


def by_fault_kind(matrix: ResultMatrix, named: dict[str, int]) -> Table[tuple[str, dict[str, float]]]:
    """AUC-PR per kind of fault for the named configurations. It has no rows if the faults have no kinds."""
    rows = [(name, matrix.kind_auc_pr[index]) for name, index in named.items() if index in matrix.kind_auc_pr]
    columns: list[Column[tuple[str, dict[str, float]]]] = [
        Column(f"AUC-PR by {matrix.label_origin} fault", lambda row: row[0], left=True),
        *(
            Column(kind, partial(_of_kind, kind), text.quality)
            for kind in sorted({k for _, own in rows for k in own})
        ),
    ]
    return Table("fault-kinds", columns, rows, lambda row: row[0], basis(matrix))


def _of_kind(kind: str, row: tuple[str, dict[str, float]]) -> float | None:
    return row[1].get(kind)


def best_of_each_detector(selection: Selection) -> dict[str, int]:
    best = {candidate.detector: candidate for candidate in reversed(selection.configs)}
    return {each.label: each.index for each in selection.configs if best[each.detector] is each}


def coverages(matrix: ResultMatrix, question: Question, rows: Sequence[Coverage]) -> Table[Coverage]:
    """In the question's mode, and beside it by the other rule."""
    mode, marked = question.mode, partial(projected, question)
    other, rule = (Mode.BATCH, "by wps alone") if mode is Mode.STREAM else (Mode.STREAM, "with the deadline")
    columns: list[Column[Coverage]] = [
        Column("detector", lambda r: r.detector, left=True),
        Column("τ", lambda r: r.tau, text.rate, name="tau", optional=3),
        Column("cover", lambda r: r.coverage, marked(text.percent), name=f"{mode} coverage",
               heading="coverage", optional=1),
        Column("AUC-PR", lambda r: r.achievable_auc_pr, marked(text.quality),
               name=f"{mode} achievable AUC-PR",
               heading=f"achievable {quality_title(matrix)}"),
        Column(f"coverage {rule}", lambda r: r.coverage_in(other), marked(text.percent),
               name=f"{other} coverage", optional=8),
        Column(f"achievable {rule}", lambda r: r.auc_pr_in(other), marked(text.quality),
               name=f"{other} achievable AUC-PR", optional=9),
    ]  # fmt: skip
    return Table(
        "sweep", columns, rows, lambda r: r.detector, basis(matrix, question), dim=lambda r: not r.coverage
    )


def rung_columns(matrix: ResultMatrix) -> list[Column[Rung]]:
    quality, per_1k, wps, e2e, rank = RUNG_MEASURES.values()
    return [
        Column("tier", lambda r: r.tier, left=True),
        Column("scale", lambda r: matrix.configs[r.index].scale, scale, optional=3),
        Column("threads", lambda r: matrix.configs[r.index].threads, optional=3),
        Column(
            "device",
            lambda r: matrix.configs[r.index].device,
            optional=6 if "gpu" in matrix.tiers else EXPORT_ONLY,
        ),
        Column("entities", lambda r: r.entities, lambda count: f"{count}/{len(matrix.entities)}", optional=5),
        replace(quality, heading=quality_title(matrix)),
        Column("spread over seeds", lambda r: r.spread, optional=EXPORT_ONLY),
        rank,
        per_1k,
        wps,
        Column("p10", lambda r: r.wps_p10, text.rate, name="wps p10", optional=1),
        Column("p90", lambda r: r.wps_p90, text.rate, name="wps p90", optional=1),
        e2e,
    ]


def ladder(matrix: ResultMatrix, found: Ladder) -> Table[tuple[LadderLine, Rung]]:
    """A row per detector and tier, with the detector's trend beside its last."""
    rows = [(line, line.rungs[tier]) for line in found.lines for tier in found.tiers if tier in line.rungs]
    last = {line.name: rung for line, rung in rows}

    def of_rung(column: Column[Rung]) -> Column[tuple[LadderLine, Rung]]:
        return _through(column, lambda row: row[1])

    def of_line(column: Column[LadderLine]) -> Column[tuple[LadderLine, Rung]]:
        whole = _through(column, lambda row: row[0])
        return replace(whole, cell=lambda row: whole.text(row) if row[1] is last[row[0].name] else "")

    name: Column[tuple[LadderLine, Rung]] = Column("detector", lambda row: row[0].name, left=True)
    return Table(
        "ladder",
        [name, *map(of_rung, rung_columns(matrix)), *map(of_line, TRENDS)],
        rows,
        basis=basis(matrix),
    )


def _through(column: Column[Any], part: Callable[[Any], Any]) -> Column[Any]:
    return replace(
        column, value=lambda row: column.value(part(row)), cell=lambda row: column.text(part(row)), tone=None
    )


def top_rungs(found: Ladder) -> dict[str, int]:
    tops = (
        (line, next(line.rungs[tier] for tier in found.tiers if tier in line.rungs)) for line in found.lines
    )
    return {f"{line.name} at {rung.tier}": rung.index for line, rung in tops}
