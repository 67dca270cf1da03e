"""`engine inspect`: what is read from a recording, and what is left out and why."""

import argparse
from collections import Counter
from typing import Any

import numpy as np

from engine import text
from engine.cli.output import print_json, print_table, say
from engine.cli.reading import add_reading_arguments, read_options, source_of
from engine.data.findings import outside_share
from engine.data.load import Survey, survey
from engine.data.model import Entity
from engine.data.source import LabelOrigin

_ORIGINS = {
    LabelOrigin.GIVEN: "labels as given",
    LabelOrigin.INJECTED: "injected faults",
    LabelOrigin.SYNTHETIC: "synthetic data with injected faults",
    LabelOrigin.NONE: "no labels, so only timing can be judged; --inject adds faults",
}
_MOST_SIGNAL_TABLES = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, a folder of them, or `demo`")
    add_reading_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def _signals(entity: Entity, found: Survey) -> list[dict[str, Any]]:
    parts = (found.train.rows, found.test.rows)
    lows = np.min([rows.min(axis=0) for rows in parts], axis=0)
    highs = np.max([rows.max(axis=0) for rows in parts], axis=0)
    means = np.sum([rows.sum(axis=0, dtype=np.float64) for rows in parts], axis=0) / sum(map(len, parts))
    # Going by its text shows the float32 nearest to 88.3 as 88.3.
    return [
        {
            "name": signal.name,
            "unit": signal.unit,
            "min": float(str(low)),
            "max": float(str(high)),
            "mean": float(mean),
        }
        for signal, low, high, mean in zip(entity.signals, lows, highs, means, strict=True)
    ]


def _describe(entity: Entity, found: Survey) -> dict[str, Any]:
    events = entity.events
    faulty = sum(event.stop - event.start for event in events or ())
    return {
        "name": entity.name,
        "rows": len(found.train.rows) + len(found.test.rows),
        "train_rows": len(found.train.rows),
        "test_rows": len(found.test.rows),
        "judged_rows": len(entity.test.rows),
        "rate_hz": entity.rate_hz,
        "segments": found.segments,
        "anomaly_rows": faulty + found.labelled_train_rows,
        "train_anomaly_rows": found.labelled_train_rows,
        "events": None if events is None else len(events),
        "event_kinds": dict(Counter(event.kind for event in events or () if event.kind)),
        "outside_training_range": outside_share(found.train, found.test),
        "gives_labels_away": list(found.giveaways),
        "dropped": found.dropped,
        "notes": list(entity.notes),
        "signals": _signals(entity, found),
    }


def _print_overview(entities: list[dict[str, Any]]) -> None:
    header = (
        "entity",
        "signals",
        "rows",
        "training",
        "rate",
        "segments",
        "faults",
        "fault rows",
        "out of range",
    )
    rows = (
        (
            entity["name"],
            *(f"{amount:,}" for amount in (len(entity["signals"]), entity["rows"], entity["train_rows"])),
            f"{text.number(entity['rate_hz'])} Hz" if entity["rate_hz"] else text.ABSENT,
            f"{entity['segments']:,}",
            *(
                text.ABSENT if entity["events"] is None else f"{entity[key]:,}"
                for key in ("events", "anomaly_rows")
            ),
            text.percent(entity["outside_training_range"]),
        )
        for entity in entities
    )
    print_table(header, rows, left=("entity",))


def _print_signals(signals: list[dict[str, Any]]) -> None:
    rows = (
        (signal["name"], signal["unit"], *(f"{signal[key]:.6g}" for key in ("min", "max", "mean")))
        for signal in signals
    )
    print_table(("signal", "unit", "min", "max", "mean"), rows, left=("signal", "unit"))


def run(args: argparse.Namespace) -> int:
    dataset, surveys = survey(source_of(args.data, read_options(args)))
    entities = [_describe(entity, found) for entity, found in zip(dataset.entities, surveys, strict=True)]
    if args.json:
        fit = dataset.source.options.fit
        print_json(
            {"dataset": dataset.name, "label_origin": dataset.label_origin, "fit": fit, "entities": entities}
        )
        return 0
    amount = text.count(len(entities), "entity", "entities")
    say(f"{dataset.name}: {amount}, {_ORIGINS[dataset.label_origin]}.\n")
    _print_overview(entities)
    for entity in entities:
        say(f"\n{entity['name']}" if len(entities) > 1 else "")
        if len(entities) <= _MOST_SIGNAL_TABLES:
            _print_signals(entity["signals"])
            say()
        for note in entity["notes"]:
            say(f"- {note}")
    if len(entities) > _MOST_SIGNAL_TABLES:
        say("\n--json lists each entity's signals.")
    if len(rates := {entity["rate_hz"] for entity in entities} - {None}) == 1:
        say(f"\nTo keep up with this recording, select with --tau {rates.pop():.6g}.")
    return 0
