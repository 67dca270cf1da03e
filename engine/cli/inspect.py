"""`engine inspect`: what is read from a recording, and what is left out and why."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict

from engine import text
from engine.cli.output import print_json, print_table, say
from engine.cli.reading import add_reading_arguments, reading_keywords
from engine.data.options import read_options, source_of
from engine.data.source import LabelOrigin
from engine.data.summary import EntitySummary, SignalSummary, summarise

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


def _print_overview(entities: Sequence[EntitySummary]) -> None:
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
            entity.name,
            *(f"{amount:,}" for amount in (len(entity.signals), entity.rows, entity.train_rows)),
            f"{text.number(entity.rate_hz)} Hz" if entity.rate_hz else text.ABSENT,
            f"{entity.segments:,}",
            *(
                text.ABSENT if entity.events is None else f"{amount:,}"
                for amount in (entity.events, entity.anomaly_rows)
            ),
            text.percent(entity.outside_training_range),
        )
        for entity in entities
    )
    print_table(header, rows, left=("entity",))


def _print_signals(signals: Sequence[SignalSummary]) -> None:
    rows = (
        (signal.name, signal.unit, *(f"{value:.6g}" for value in (signal.min, signal.max, signal.mean)))
        for signal in signals
    )
    print_table(("signal", "unit", "min", "max", "mean"), rows, left=("signal", "unit"))


def run(args: argparse.Namespace) -> int:
    summary = summarise(source_of(args.data, read_options(**reading_keywords(args))))
    if args.json:
        print_json(asdict(summary))
        return 0
    entities = summary.entities
    amount = text.count(len(entities), "entity", "entities")
    say(f"{summary.dataset}: {amount}, {_ORIGINS[summary.label_origin]}.\n")
    _print_overview(entities)
    for entity in entities:
        say(f"\n{entity.name}" if len(entities) > 1 else "")
        if len(entities) <= _MOST_SIGNAL_TABLES:
            _print_signals(entity.signals)
            say()
        for note in entity.notes:
            say(f"- {note}")
    if len(entities) > _MOST_SIGNAL_TABLES:
        say("\n--json lists each entity's signals.")
    if len(rates := {entity.rate_hz for entity in entities} - {None}) == 1:
        say(f"\nTo keep up with this recording, select with --tau {rates.pop():.6g}.")
    return 0
