"""What lies behind one stored run: its scores, its parameter changes, and the rows around an alarm."""

import json
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine import codegen
from engine.data.model import Part
from engine.data.stored import load_part, signals_of
from engine.display.charts import Excerpt
from engine.measure.alarm_log import AlarmEntry, Outcome
from engine.measure.budget import AlarmSetting
from engine.selection.alarms import units_of
from engine.selection.answer import Selection
from engine.selection.matrix import optionals
from store import reader
from store.blobs import Blobs
from store.errors import UserError
from store.file import StoreFile
from store.reader import RunRecords
from store.records import Alarms, Blob, Change, EntityRecord, Run

_LEAST_MARGIN = 30


def scores_of(blobs: Blobs, found: RunRecords) -> NDArray[np.float64]:
    """One per test row; NaN where the row has no score."""
    if not found.evaluation:
        run = found.run
        raise UserError(f"Run {run.run_id} has no scores: it {run.status} ({run.reason}).")
    return blobs.arrays(found.evaluation.blobs[Blob.SCORES])[0]


def stored_point(found: RunRecords, setting: AlarmSetting, rows_per_unit: float) -> Alarms | None:
    if not found.evaluation:
        return None
    if setting.rate is None:
        return setting.point_on(found.evaluation.curve, rows_per_unit)
    return next((point for point in found.evaluation.alarms if point.rate == setting.rate), None)


def threshold_of(found: RunRecords, selection: Selection) -> float | None:
    unit = float(units_of(selection.matrix.entities)[found.entity.position])
    point = stored_point(found, selection.question.alarm_setting, unit)
    return point.threshold if point else None


def describe_run(file: StoreFile, found: RunRecords, scores: bool) -> dict[str, Any]:
    fields = reader.figures(file, found.run.run_id)
    fields |= {name: json.loads(fields[name]) for name in ("overrides", "params", "changes")}
    fields |= {
        name: fields[name] or empty for name, empty in (("alarms", []), ("curve", []), ("kind_auc_pr", {}))
    }
    fields["labels"] = found.dataset.label_origin
    costs = reader.firmware_costs(file, found.run)
    fields["targets"] = [
        {name: value for name, value in vars(cost).items() if name not in ("artifact_id", "version")}
        for cost in costs
        if cost.version == codegen.VERSION
    ]
    return fields | {"scores": optionals(scores_of(file.blobs, found))} if scores else fields


def changes_of(run: Run) -> list[Change]:
    return msgspec.json.decode(run.changes, type=list[Change])


def excerpt(blobs: Blobs, entity: EntityRecord, entry: AlarmEntry, zoom: float = 1) -> Excerpt:
    """The rows of a fault or a false alarm and as many on either side, times `zoom`, within its segment."""
    healthy = entry.outcome is Outcome.FALSE and entity.healthy_blob
    part, scores = _loaded(blobs, healthy or entity.test_blob, entry.scores_blob)
    first, last = next(bounds for bounds in part.bounds if bounds[0] <= entry.start < bounds[1])
    length = max(4, round(zoom * max(3 * (entry.stop - entry.start), 2 * _LEAST_MARGIN)))
    start = max(first, entry.start - length // 3)
    rows = np.arange(start, min(last, start + length))
    names = [signal.name for signal in signals_of(entity)]
    shown = dict.fromkeys(filter(None, [entry.signal, *entry.suspects]))
    step, origin = (1 / entity.rate_hz, entry.start_s or 0) if entity.rate_hz else (1, entry.start)
    times = origin + (rows - entry.start) * step
    span = origin, origin + (entry.stop - 1 - entry.start) * step
    signals = {name: part.rows[rows, names.index(name)] for name in shown}
    return Excerpt(entry, bool(entity.rate_hz), times, span, scores[rows], signals)


@lru_cache(maxsize=4)
def _loaded(blobs: Blobs, rows: str, scores: str) -> tuple[Part, NDArray[np.float64]]:
    return load_part(blobs, rows), blobs.arrays(scores)[0]
