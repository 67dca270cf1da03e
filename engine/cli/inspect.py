"""`engine inspect`: what is read from a recording, and what is left out and why."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import asdict
from statistics import fmean

from engine import text
from engine.api.study import Study
from engine.cli.output import print_json, print_table, say
from engine.cli.reading import add_reading_arguments, reading_keywords
from engine.data.source import LabelOrigin
from engine.data.summary import DatasetSummary, EntitySummary, SignalSummary, shared_notes

_ORIGINS = {
    LabelOrigin.GIVEN: "labels as given",
    LabelOrigin.INJECTED: "injected faults",
    LabelOrigin.SYNTHETIC: "synthetic data with injected faults",
    LabelOrigin.NONE: "no labels, so only timing can be judged; --inject adds faults",
}
# Up to this many entities each get their signals and notes. More get a summary that fits a screen.
_FEW_ENTITIES = 3
_MOST_ENTITY_LINES, _FIRST_ENTITIES, _MOST_SIGNAL_LINES, _MOST_NOTES = 8, 3, 12, 14
_OF_THE_FOLDER = ("Left out the file", "Not read from", "These recordings look like")
_ALWAYS_SAID = (
    *_OF_THE_FOLDER,
    "Each of these gives the labels away",
    "The training part has",
    "Training rows",
    "Thresholds",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, a folder of them, or `demo`")
    add_reading_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def _overview_row(name: str, entities: Sequence[EntitySummary]) -> list[str]:
    """For one entity, or for several together."""

    def span(values: Collection[float]) -> str:
        return "–".join(dict.fromkeys(map(text.number, (min(values), max(values)))))

    def total(key: str) -> str:
        return f"{sum(getattr(entity, key) or 0 for entity in entities):,}"

    rates = [entity.rate_hz for entity in entities if entity.rate_hz]
    labelled = any(entity.events is not None for entity in entities)
    outside = sum(entity.outside_training_range * entity.test_rows for entity in entities)
    return [
        name,
        span([len(entity.signals) for entity in entities]),
        total("rows"),
        total("train_rows"),
        f"{span(rates)} Hz" if rates else text.ABSENT,
        total("segments"),
        *(total(key) if labelled else text.ABSENT for key in ("events", "anomaly_rows")),
        text.percent(outside / sum(entity.test_rows for entity in entities)),
    ]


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
    shown = entities if len(entities) <= _MOST_ENTITY_LINES else entities[:_FIRST_ENTITIES]
    rows = [_overview_row(entity.name, [entity]) for entity in shown]
    if len(shown) < len(entities):
        rows.append(_overview_row(f"all {len(entities):,}", entities))
    print_table(header, rows, left=("entity",))


def _print_signals(signals: Sequence[SignalSummary]) -> None:
    rows = (
        (signal.name, signal.unit, *(f"{value:.6g}" for value in (signal.min, signal.max, signal.mean)))
        for signal in signals
    )
    print_table(("signal", "unit", "min", "max", "mean"), rows, left=("signal", "unit"))


def _common_signals(entities: Sequence[EntitySummary]) -> list[SignalSummary]:
    """The signals that every entity has in one unit, over all their rows."""
    by_name = [{(signal.name, signal.unit): signal for signal in entity.signals} for entity in entities]
    rows, common = [entity.rows for entity in entities], []
    for key in by_name[0]:
        if len(each := [signals[key] for signals in by_name if key in signals]) == len(entities):
            mean = fmean([signal.mean for signal in each], rows)
            common.append(
                SignalSummary(*key, min(one.min for one in each), max(one.max for one in each), mean)
            )
    return common


def _print_fleet(summary: DatasetSummary) -> None:
    if 0 < len(signals := _common_signals(summary.entities)) <= _MOST_SIGNAL_LINES:
        say()
        _print_signals(signals)
    say()
    notes = shared_notes(summary)
    # No skipped file and no doubt about the results may be hidden by the cut.
    shown = [note for at, note in enumerate(notes) if at < _MOST_NOTES or note.text.startswith(_ALWAYS_SAID)]
    for note in shown:
        amount, first = len(note.entities), note.entities[0]
        who = "All" if amount == len(summary.entities) else f"{amount:,} entities" if amount > 1 else first
        if note.text.startswith(_OF_THE_FOLDER) and amount == 1:
            say(f"- {note.text}")
        else:
            say(f"- {who}{'' if note.alike else f', such as {first}'}: {note.text}")
    more = f", with {text.count(len(notes) - len(shown), 'rarer note')}" if len(shown) < len(notes) else ""
    say(f"\n--json lists each entity's signals and notes{more}.")


def run(args: argparse.Namespace) -> int:
    summary = Study.inspect(args.data, **reading_keywords(args))
    if args.json:
        print_json(asdict(summary))
        return 0
    entities = summary.entities
    amount = text.count(len(entities), "entity", "entities")
    say(f"{summary.dataset}: {amount}, {_ORIGINS[summary.label_origin]}.\n")
    _print_overview(entities)
    if len(entities) > _FEW_ENTITIES:
        _print_fleet(summary)
    for entity in entities if len(entities) <= _FEW_ENTITIES else ():
        say(f"\n{entity.name}" if len(entities) > 1 else "")
        _print_signals(entity.signals)
        say()
        for note in entity.notes:
            say(f"- {note}")
    if len(rates := {entity.rate_hz for entity in entities} - {None}) == 1:
        say(f"\nTo keep up with this recording, select with --tau {rates.pop():.6g}, the default.")
    return 0
