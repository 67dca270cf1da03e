"""Scores whole recordings in a batch, to the result that an exported monitor gives sample by sample."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.data.align import Recording
from engine.data.bad_files import BadFiles
from engine.data.data_warnings import beyond_training
from engine.data.layout import recordings_in
from engine.data.load import read_signals
from engine.data.model import Part
from engine.data.source import ReadOptions, Source
from engine.data.tables.memory import table_in_memory
from engine.display import wording
from engine.evaluation.scoring import PartScorer
from engine.measure.alarms import Trace
from engine.measure.host import this_host
from engine.runtime import suspects
from engine.ship.exported import Exported
from engine.ship.scored import Events, RecordingEvents, ScoredRecording
from store.errors import UserError


def score_files(model: Exported, source: Source) -> Iterator[ScoredRecording]:
    """Each recording of a folder in turn.

    What is wrong with any of them is raised at the end, all at once.
    """
    files, manifest, scored = recordings_in(source), model.manifest, False
    bad = BadFiles(files.values(), source.options.skip_bad)
    for name, path in files.items():
        with bad.collecting(path):
            recording = read_signals(str(path), source.options, model.names, manifest.rate_hz, model.gap_s)
            manifest.check_units(recording.signals, str(path))
            if not bad.is_fatal:
                yield score_recording(model, name, recording)
            scored = True
    if bad.is_fatal or not scored:
        raise bad.refusal(any_left=scored)
    model.notes += bad.notes


def score_frame(model: Exported, frame: object, options: ReadOptions) -> ScoredRecording:
    """The columns of an array are the model's signals in their order."""
    manifest, name = model.manifest, "frame"
    table = table_in_memory(frame, Path(name), options)
    if isinstance(frame, np.ndarray) and not frame.dtype.names:
        if len(table.columns) != len(model.names):
            raise UserError(
                f"The array has {len(table.columns)} columns, and the model {len(model.names)} signals."
            )
        named = (
            replace(column, signal=signal)
            for column, signal in zip(table.columns, manifest.signals, strict=True)
        )
        table = replace(table, columns=list(named))
    recording = read_signals(name, options, model.names, manifest.rate_hz, model.gap_s, table)
    manifest.check_units(recording.signals, f"the {name}")
    return score_recording(model, name, recording)


def events_of(model: Exported, recordings: Iterable[ScoredRecording]) -> Events:
    if model.manifest.threshold is None:
        raise UserError("This export has no threshold, and so no alarms.", "Set one in its manifest.json.")
    found = [RecordingEvents.of(scored) for scored in recordings]
    gone = dict.fromkeys(event.signals[0] for each in found for event in each.missing)
    warnings = [*model.notes, *warnings_about(gone, (each.beyond_training for each in found))]
    return Events.of(found, model.manifest.rate_hz, warnings)


def warnings_about(missing: Collection[str], beyond: Iterable[Mapping[str, float]]) -> list[str]:
    gone = [f"No value came for too long of {', '.join(missing)}: those rows have no score, and alarm."]
    return [*(gone if missing else ()), *wording.conditions(beyond, "scored")]


def score_recording(model: Exported, name: str, recording: Recording) -> ScoredRecording:
    """Its rows are NaN where a sample is missing."""
    scorer, monitor, size = model.monitor.scorer, model.monitor, len(recording.part.rows)
    rows, missing, every, lead = recording.part.rows.copy(), {}, np.arange(size), 0
    # A row's result comes `delay` samples later, or with the last of its segment.
    lasts = np.concatenate([np.full(stop - start, stop - 1) for start, stop in recording.part.bounds])
    decided_at = np.minimum(every + scorer.delay, lasts)
    for at, signal in enumerate(model.names):
        last_good = np.maximum.accumulate(np.where(np.isfinite(rows[:, at]), every, -1))
        rows[:, at], lead = rows[last_good, at], max(lead, int(np.count_nonzero(last_good < 0)))
        if (stale := (every - last_good > scorer.patience[at])[decided_at]).any():
            missing[signal] = stale
    part = Part(rows[lead:], (0, *(start - lead for start in recording.part.starts if start > lead)))
    scores = np.full(size, np.nan)
    try:
        scores[lead:] = PartScorer(scorer, this_host().cores).score(part).scores
    except ArithmeticError as error:
        raise UserError(
            f"Cannot score {recording.path}: {error}. Its values are out of all range."
        ) from error
    for stale in missing.values():
        scores[stale] = np.nan
    spans, named = Trace(scores, recording.part.starts).alarms(monitor.threshold, monitor.debounce), {}
    for raised in spans[:, 0].tolist():
        first = max(lead, *(start for start in recording.part.starts if start <= raised))
        found = suspects.suspects(
            scorer, rows[first : decided_at[raised] + 1], monitor.debounce.rows_to_raise
        )
        named[raised] = tuple(model.names[at] for at in found)
    beyond = beyond_training(model.manifest.signals, model.rows_beyond(part.rows), len(part.rows))
    return ScoredRecording(
        name, model.manifest.rate_hz, recording.times, scores, spans, named, missing, beyond, recording.notes
    )
