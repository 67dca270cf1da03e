"""An answer and a ladder as tables of text, the same on the command line and in the report."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine import text
from engine.data.source import LabelOrigin
from engine.selection.answer import Answer
from engine.selection.capacity import false_alarm_unit
from engine.selection.coverage import Reach
from engine.selection.degradation import LadderTable, Line
from engine.selection.grid import Grid
from engine.selection.verdicts import Row
from engine.selection.wording import false_alarms, time_to_detect

MARKS = "? marks a noisy timing, and ! a threshold that does not carry over to the healthy test rows."


@dataclass(frozen=True)
class Table:
    """`left` names the columns that hold words rather than numbers."""

    header: list[str]
    rows: list[list[str]]
    left: tuple[str, ...]


def quality_title(grid: Grid, metric: str = "AUC-PR") -> str:
    return f"{metric} (injected)" if grid.label_origin is LabelOrigin.INJECTED else metric


def _config_cells(row: Row) -> list[str]:
    return [row.config.variant, f"{row.config.scale:g}", str(row.config.threads), row.config.runtime]


def ranked(answer: Answer, rows: Sequence[Row]) -> Table:
    grid, mark = answer.grid, " (projected)" if answer.question.ecu else ""
    per = "h" if false_alarm_unit(grid) == "hour" else "1k"
    header = [
        "detector",
        "scale",
        "threads",
        "runtime",
        quality_title(grid, answer.question.rank_by.label),
        "lift",
    ]
    header += ["caught", f"false/{per}", "to detect", "coverage", f"windows/s{mark}", f"p99{mark}", "size"]
    cells = [
        [
            *_config_cells(row),
            text.quality(row.quality, row.spread),
            text.times(row.lift),
            text.ABSENT if row.events_caught is None else f"{text.number(row.events_caught)}/{grid.events}",
            false_alarms(answer.question, row),
            time_to_detect(grid, row),
            text.percent(row.coverage),
            text.rate(row.wps) + "?" * row.noisy,
            text.micros(row.latency_p99_us),
            text.size(row.model_bytes),
            row.verdict.value,
            row.reason,
        ]
        for row in rows
    ]
    return Table([*header, "verdict", "reason"], cells, ("detector", "runtime", "verdict", "reason"))


def by_fault_kind(grid: Grid, named: dict[str, int]) -> Table:
    """AUC-PR per kind of fault for the named configurations. It has no rows if the faults have no kinds."""
    shown = {name: grid.kind_auc_pr[index] for name, index in named.items() if index in grid.kind_auc_pr}
    kinds = sorted({kind for found in shown.values() for kind in found})
    title = f"AUC-PR by {grid.label_origin} fault"
    rows = [[name, *(text.quality(found.get(kind)) for kind in kinds)] for name, found in shown.items()]
    return Table([title, *kinds], rows, (title,))


def best_of_each_detector(answer: Answer) -> dict[str, int]:
    best: dict[str, Row] = {}
    for row in answer.rows:
        best.setdefault(row.config.detector, row)
    return {row.config.label: row.index for row in best.values()}


def reaches(grid: Grid, found: Sequence[Reach]) -> Table:
    achievable = f"achievable {quality_title(grid)}"
    header = ["detector", "τ", "coverage", achievable, "coverage by wps alone", "achievable by wps alone"]
    rows = [
        [
            reach.detector,
            text.rate(reach.tau),
            text.percent(reach.stream_coverage),
            text.quality(reach.stream_auc_pr),
            text.percent(reach.batch_coverage),
            text.quality(reach.batch_auc_pr),
        ]
        for reach in found
    ]
    return Table(header, rows, ("detector",))


def ladder(grid: Grid, table: LadderTable) -> Table:
    header = ["detector", "tier", "entities", quality_title(grid), "rank", "time per 1k", "wps", "p10", "p90"]
    rows = []
    for line in table.lines:
        rungs = [line.rungs[tier] for tier in table.tiers if tier in line.rungs]
        rows += [
            [
                line.name,
                rung.tier,
                f"{rung.entities}/{len(grid.entities)}",
                text.quality(rung.auc_pr, rung.spread),
                text.number(rung.rank),
                text.micros(rung.ms_per_1k and 1000 * rung.ms_per_1k),
                *map(text.rate, (rung.wps, rung.wps_p10, rung.wps_p90, rung.e2e_wps)),
                *(_trend(line) if rung is rungs[-1] else ("", "")),
            ]
            for rung in rungs
        ]
    return Table([*header, "e2e wps", "rank drift", "degradation"], rows, ("detector", "tier", "degradation"))


def _trend(line: Line) -> tuple[str, str]:
    drift = text.ABSENT if line.rank_drift is None else f"{line.rank_drift:+d}" if line.rank_drift else "0"
    return drift, ", ".join(line.degradation) or text.ABSENT


def top_rungs(table: LadderTable) -> dict[str, int]:
    tops = (
        (line, next(line.rungs[tier] for tier in table.tiers if tier in line.rungs)) for line in table.lines
    )
    return {f"{line.name} at {rung.tier}": rung.index for line, rung in tops}
