"""The decision report: one HTML page that needs no script, font or network."""

from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import jinja2
import msgspec

from engine import text
from engine.data.stored import signals_of, source_of
from engine.selection import tables, wording
from engine.selection.answer import Answer
from engine.selection.capacity import false_alarm_unit
from engine.selection.coverage import sweep
from engine.selection.degradation import ladder_table
from engine.selection.pareto import Axis, pareto
from engine.selection.tables import Table
from engine.ship import charts
from store import reader

MOST_AUDIT_EVENTS = 2000


def render(answer: Answer) -> str:
    grid, question = answer.grid, answer.question
    series = {name: at for at, name in enumerate(sorted({row.config.detector for row in answer.rows}))}
    fronts = [pareto(grid, question, axis) for axis in (Axis.LATENCY, Axis.THROUGHPUT)]
    ladder = ladder_table(grid)
    trail, hidden = _audit_trail(answer)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("engine.ship", "."), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    return environment.get_template("report.html.jinja").render(
        dataset=grid.dataset.name,
        projected=question.ecu is not None,
        recommended=answer.recommendation is not None,
        headline=wording.headline(answer),
        details=wording.details(answer),
        question=_question(answer),
        accepted=tables.ranked(answer, answer.accepted),
        rejected=tables.ranked(answer, [row for row in answer.rows if not row.accepted]),
        entities=_entities(answer),
        kinds=tables.by_fault_kind(grid, tables.best_of_each_detector(answer)),
        marks=tables.MARKS,
        series=series,
        frame=charts,
        pareto=[
            charts.pareto_chart(front, tables.quality_title(grid, question.rank_by.label), series)
            for front in fronts
            if front.points
        ],
        sweep=charts.sweep_charts(
            sweep(grid, question, per_decade=24),
            question.tau,
            question.mode,
            tables.quality_title(grid),
            series,
        ),
        reach=tables.reaches(grid, answer.detectors),
        ladder=tables.ladder(grid, ladder),
        provenance=_provenance(answer),
        trail=trail,
        hidden_events=hidden,
    )


def _question(answer: Answer) -> dict[str, str]:
    question, ecu = answer.question, answer.question.ecu
    entries = {
        "Target rate": question.target,
        "Thread budget": str(question.threads),
        "Mode": question.mode.value,
        "Feasible on": f"{text.percent(question.min_coverage)} of the entities",
        "Ranked by": question.rank_by.label,
        "Measured on": question.host,
    }
    if ecu:
        retraining = f", retrained every {text.duration(ecu.retrain_s)}" if ecu.retrain_s else ""
        own = f" ({', '.join(ecu.detectors)} have their own)" if ecu.detectors else ""
        entries["Projected for"] = (
            f"{ecu.name}: slowdown {text.times(ecu.slowdown)}{own}, "
            f"{text.percent(ecu.cpu_share)} of the CPU, {text.count(ecu.streams, 'stream')}{retraining}"
        )
    limits = {
        "Memory limit": (question.memory_limit, text.size(question.memory_limit)),
        "Delay limit": (question.max_delay, f"{text.number(question.max_delay)} rows"),
        "False-alarm limit": (
            question.max_false_alarms,
            f"{text.number(question.max_false_alarms)} per {false_alarm_unit(answer.grid)}",
        ),
    }  # fmt: skip
    return entries | {name: shown for name, (limit, shown) in limits.items() if limit is not None}


def _entities(answer: Answer) -> Table | None:
    if not (best := answer.recommendation):
        return None
    ids, mark = answer.grid.run_ids(best.index), " (projected)" if answer.question.ecu else ""
    header = [
        "entity",
        tables.quality_title(answer.grid),
        "chance",
        f"windows/s{mark}",
        f"p99{mark}",
        "verdict",
        "run",
    ]
    rows = [
        [row.entity, text.quality(row.auc_pr, row.spread), text.quality(row.anomaly_rate), text.rate(row.wps),
         text.micros(row.latency_p99_us), row.verdict.value, ids.get(row.entity, text.ABSENT)]
        for row in answer.entities(best)
    ]  # fmt: skip
    return Table(header, rows, ("entity", "verdict", "run"))


def _provenance(answer: Answer) -> dict[str, str]:
    grid, source = answer.grid, source_of(answer.grid.dataset)
    options = source.options.given
    counts = grid.snapshot.status_counts(grid.dataset.name, grid.host)
    rows = (sum(getattr(entity, part) for entity in grid.entities) for part in ("train_rows", "test_rows"))
    signals = dict.fromkeys(signal.name for entity in grid.entities for signal in signals_of(entity))
    return {
        "Source": Path(source.path).name,
        "Reading options": msgspec.json.encode(options).decode() if options else "none",
        "Fingerprint": grid.dataset.fingerprint,
        "Rows": "{:,} for training and {:,} for the test".format(*rows),
        "Signals": ", ".join(signals),
        "Labels": wording.basis(grid),
        "Runs": ", ".join(f"{count:,} {status}" for status, count in counts.items()),
        "Store": grid.snapshot.file.path.name,
        "Written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by ecolad {metadata.version('ecolad')}",
    }


def _audit_trail(answer: Answer) -> tuple[Table, int]:
    """Events about the data, failures and the recommended runs, and how many are left out."""
    grid, best = answer.grid, answer.recommendation
    page = reader.audit(
        grid.snapshot.file,
        dataset=grid.dataset.name,
        of_note=list(grid.run_ids(best.index).values()) if best else [],
        limit=MOST_AUDIT_EVENTS,
    )
    header = ["logged at (UTC)", "run", "event", "detail"]
    rows = [
        [
            f"{event.logged_at:%Y-%m-%d %H:%M:%S}",
            (event.run_id or "")[:8],
            event.event,
            event.detail.partition("\n")[0],
        ]
        for event in reversed(page.events)
    ]
    return Table(header, rows, tuple(header)), page.total - len(rows)
