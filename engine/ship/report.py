"""The decision report: one HTML page that needs no script, font or network."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import jinja2
import msgspec

from engine import text
from engine.data.stored import signals_of, source_of
from engine.display import alarm_tables, charts, tables, wording
from engine.display.answer import Answer
from engine.display.chart import Chart
from engine.display.figure import Figure
from engine.display.table import Table
from engine.measure.alarm_log import AlarmLog, Outcome
from engine.results.results import Results
from engine.results.runs import excerpt
from engine.selection.coverage import sweep
from engine.selection.degradation import ladder
from engine.selection.limits import CEILINGS
from engine.selection.pareto import Axis, axes_of, pareto
from engine.ship.decision import decision
from store import reader
from store.blobs import Blobs
from store.records import AuditEvent

MOST_AUDIT_EVENTS, MOST_ALARMS = 2000, 1000
_PLOTS_OF_EACH_OUTCOME, _PLOT_HEIGHT = 3, 130


def render(results: Results, answer: Answer, log: AlarmLog | str) -> str:
    """`log` is that of the recommendation, or else says why there is none."""
    matrix, question, best = answer.matrix, answer.question, answer.recommendation
    trail, hidden = _audit_trail(results, answer)
    swept = sweep(matrix, question, per_decade=24)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("engine.ship", "."), autoescape=True, undefined=jinja2.StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    page = environment.get_template("report.html.jinja").render(
        answer=answer,
        decision=decision(answer, log),
        question=_question(answer),
        accepted=tables.ranked(answer, answer.accepted),
        rejected=tables.ranked(answer, [each for each in answer.configs if not each.accepted]),
        entities=best and tables.entities(answer, best),
        alarms=log if isinstance(log, str) else _alarms(results.file.blobs, answer, log),
        kinds=tables.by_fault_kind(matrix, tables.best_of_each_detector(answer)),
        marks=tables.MARKS,
        pareto=_drawn(
            charts.pareto(pareto(matrix, question, axis), question)
            for axis in (axes_of(question) if question.target else (Axis.LATENCY, Axis.THROUGHPUT))
        ),
        sweep=_drawn(charts.sweep(swept, question, quality) for quality in (False, True)),
        coverage=tables.coverages(matrix, question, answer.detectors),
        ladder=tables.ladder(matrix, ladder(matrix)),
        provenance=_provenance(results, answer),
        trail=trail,
        hidden_events=hidden,
    )
    return text.printable(page)


def _drawn(figures: Iterable[Figure | str], height: int = 330) -> list[Chart]:
    return [Chart(figure, height) for figure in figures if isinstance(figure, Figure)]


def _alarms(blobs: Blobs, answer: Answer, log: AlarmLog) -> dict[str, object]:
    """Plots of the longest false alarms, and of the strongest faults, missed and caught."""
    entities, plots = {entity.name: entity for entity in answer.matrix.entities}, []
    for outcome in (Outcome.FALSE, Outcome.MISSED, Outcome.CAUGHT):
        own = [entry for entry in log.entries if entry.outcome is outcome]
        for entry in sorted(own, key=lambda e: (e.strength or 0, e.stop - e.start))[::-1][
            :_PLOTS_OF_EACH_OUTCOME
        ]:
            plots.append(_drawn(charts.excerpt(excerpt(blobs, entities[entry.entity], entry)), _PLOT_HEIGHT))
    listed = alarm_tables.entries(log)
    first = sorted(listed.rows, key=lambda entry: entry.outcome is not Outcome.FALSE)[:MOST_ALARMS]
    return {
        "trade_off": _drawn([charts.trade_off(log)]),
        "totals": [table for table in (alarm_tables.by_signal(log), alarm_tables.by_kind(log)) if table.rows],
        "plots": plots,
        "entries": replace(listed, rows=first),
        "left_out": len(listed.rows) - len(first),
    }


def _question(answer: Answer) -> dict[str, str]:
    question, ecu = answer.question, answer.question.ecu
    entries = {
        "Target rate": question.tau_text,
        "Thread budget": str(question.threads),
        "Mode": question.mode.value,
        "Feasible on": f"{text.percent(question.min_coverage)} of the entities",
        "Ranked by": question.rank_by.label,
        "Measured on": question.host,
    }
    if ecu and question.target:
        entries["Counted for"] = (
            f"{ecu.name}: {text.percent(ecu.cpu_share)} of a {question.target.core} at "
            f"{text.hertz(ecu.clock_hz)}, {text.count(ecu.streams, 'stream')}"
        )
        del entries["Thread budget"], entries["Mode"]
    elif ecu:
        retraining = f", retrained every {text.duration(ecu.retrain_s)}" if ecu.retrain_s else ""
        own = f" ({', '.join(ecu.detectors)} have their own)" if ecu.detectors else ""
        speed = f"slowdown {text.times(ecu.general_slowdown)}{own}" if ecu.has_speed else "speed not known"
        entries["Projected for" if ecu.has_speed else "Within the limits of"] = (
            f"{ecu.name}: {speed}, {text.percent(ecu.cpu_share)} of the CPU, "
            f"{text.count(ecu.streams, 'stream')}{retraining}"
        )
    for ceiling in CEILINGS:
        if (bound := question.limits[ceiling.option.key]) is not None:
            entries[ceiling.option.title] = ceiling.describe(bound, answer.false_alarms_per)
    return entries


def _provenance(results: Results, answer: Answer) -> dict[str, str]:
    matrix, source = answer.matrix, source_of(answer.matrix.dataset)
    options = source.options.given
    counts = results.snapshot.status_counts(matrix.dataset.name, matrix.host)
    training = sum({entity.train_blob: entity.train_rows for entity in matrix.entities}.values())
    signals = dict.fromkeys(signal.name for entity in matrix.entities for signal in signals_of(entity))
    return {
        "Source": Path(source.path).name,
        "Reading options": msgspec.json.encode(options).decode() if options else "none",
        "Fingerprint": matrix.dataset.fingerprint,
        "Rows": (
            f"{training:,} for training and "
            f"{sum(entity.test_rows for entity in matrix.entities):,} for the test"
        ),
        "Signals": ", ".join(signals),
        "Labels": wording.basis(matrix),
        "Runs": ", ".join(f"{count:,} {status}" for status, count in counts.items()),
        "Store": results.file.path.name,
        "Written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC by ecolad {metadata.version('ecolad')}",
    }


def _audit_trail(results: Results, answer: Answer) -> tuple[Table[AuditEvent], int]:
    """Events about the data, failures and the recommended runs, and how many are left out."""
    of_note = list(answer.recommendation.runs.values()) if answer.recommendation else []
    page = reader.audit(
        results.file, dataset=answer.question.dataset, of_note=of_note, limit=MOST_AUDIT_EVENTS
    )
    return Table("audit", tables.AUDIT, page.events[::-1]), page.total - len(page.events)
