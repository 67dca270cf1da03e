"""Writes a run as a folder to ship: the measured model, its manifest, test vectors and the timed code."""

import hashlib
import io
import json
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part
from engine.data.source import LabelOrigin
from engine.data.stored import load_part, signals_of, source_of
from engine.display import wording
from engine.evaluation.firmware import patience_of, settings_of
from engine.evaluation.stored_model import StoredModel
from engine.evaluation.stream_check import WrongScores
from engine.measure.budget import AlarmSetting
from engine.measure.evidence import Readiness
from engine.results.runs import scores_of
from engine.runtime.debounce import Debounce
from engine.runtime.scorer import manifest_checksum
from engine.selection.alarms import PooledAlarms, pool_points, units_of
from engine.selection.matrix import entity_weights, mean, optional
from engine.selection.question import Metric
from engine.ship.alarms import points_of
from engine.ship.c_export import CRequest, c_files
from store import reader
from store.blobs import pack
from store.errors import UserError
from store.file import StoreFile
from store.reader import RunRecords
from store.records import Alarms, EntityRecord, Shape

FORMAT = 2
CODE = ("scorer.py", "monitor.py", "debounce.py", "suspects.py", "timing.py", "stopwatch.py", "check.py")
_VECTOR_WINDOWS = 10_000
_COSTS = ("latency_p50_us", "latency_p99_us", "latency_max_us", "latency_calls", "noisy", "memory_bytes")


def export(
    file: StoreFile, run_id: str, out: Path, setting: AlarmSetting, c: CRequest | None = None
) -> dict[str, Any]:
    """Writes the folder whole or not at all, and gives its manifest.

    The figures are those of every entity that the run's model serves.
    """
    found = reader.find_run(file, run_id)
    run, entity, model = found.run, found.entity, StoredModel.of(found)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already holds something.", "Give a new or empty folder as --out.")
    if not (contents := model.backend.ship(model.trained(file.blobs))):
        raise UserError(
            f"Run {run.run_id} was measured with the {run.runtime} runtime, whose models cannot be exported.",
            "Export a run whose model is an ONNX graph.",
        )
    served = reader.runs_of_model(file, run)
    entities = [each.entity for each in served]
    try:
        points = points_of(file.blobs, served, setting, units_of(entities).tolist())
    except WrongScores as error:
        raise UserError(f"Run {run.run_id} is not fit to export: {error}.", "Repair its detector.") from error
    point, pooled = points[entities.index(entity)], pool_points(found.dataset, entities, points, setting)
    low, high = load_part(file.blobs, entity.train_blob).ranges
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "detector": run.detector,
        "params": model.params,
        "scale": run.scale,
        "runtime": run.runtime,
        "threads": run.threads,
        "signals": [asdict(signal) for signal in signals_of(entity)],
        "rate_hz": entity.rate_hz,
        **asdict(model.fit.shape),
        "chunk": model.chunk(run.threads),
        "patience": patience_of(entities),
        "gap_s": max((each.gap_s for each in entities if each.gap_s), default=None),
        "training_range": [low.tolist(), high.tolist()],
        "may_differ": model.backend.may_differ,
        "threshold": point and point.threshold,
        "debounce": (Debounce(*point.debounce) if point else Debounce())._asdict(),
        "readiness": pooled.evidence.readiness if pooled else Readiness.UNPROVEN,
        "alarms": pooled and _alarm_entries(pooled, points, entities, setting),
        "warnings": _warnings(found, entities, pooled, setting),
        "measured": _measured(found, served),
        "provenance": _provenance(file, found) | {"entities": [each.name for each in entities]},
    }
    contents |= {name: (resources.files("engine.runtime") / name).read_bytes() for name in CODE}
    if (state := model.state(file.blobs)) is not None:
        contents["state.npy"] = pack(state)
    test = load_part(file.blobs, entity.test_blob)
    contents["vectors.npz"] = _vectors(test, scores_of(file.blobs, found), model.fit.shape)
    if c or model.backend.in_c:
        settings = settings_of(model, entities, point)
        contents |= c_files(file, found, settings, c or CRequest(), manifest)
    manifest["sha256"] = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    manifest["sha256"]["manifest.json"] = manifest_checksum(manifest)
    contents["manifest.json"] = json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"
    _write_folder(out, contents)
    return dict(json.loads(contents["manifest.json"]))


def _warnings(
    found: RunRecords, entities: list[EntityRecord], pooled: PooledAlarms | None, setting: AlarmSetting
) -> list[str]:
    lines = ["The training part is too short to hold rows out, so there is no alarm threshold."]
    if pooled:
        lines = list(wording.alarm_warnings(pooled, setting, " of the worst entity" * (len(entities) > 1)))
    lines += wording.conditions((each.beyond_training for each in entities), "test")
    if (origin := found.dataset.label_origin) in (LabelOrigin.INJECTED, LabelOrigin.SYNTHETIC):
        lines.append(f"Quality was measured on {origin} faults, not observed ones.")
    return lines


def _measured(found: RunRecords, served: list[RunRecords]) -> dict[str, Any]:
    assert found.cost and found.fit and found.artifact
    entities, evaluations = (
        [each.entity for each in served],
        [each.evaluation for each in served if each.evaluation],
    )
    weights = entity_weights(
        found.dataset, np.array([each.n_events for each in entities], np.float64), Metric.AUC_PR
    )

    def average(values: Iterable[float | None]) -> float | None:
        return optional(mean(np.array(list(values), dtype=np.float64), weights))

    metrics = [metric.value for metric in Metric if metric is not Metric.CAUGHT]
    kinds = sorted({kind for each in evaluations for kind in each.kind_auc_pr})
    return {
        "host": found.run.host,
        **{name: average(getattr(each, name) for each in evaluations) for name in metrics},
        "anomaly_rate": average(each.anomaly_rate for each in entities),
        "kind_auc_pr": {kind: average(each.kind_auc_pr.get(kind) for each in evaluations) for kind in kinds},
        "wps": found.cost.n_scored / found.cost.infer_s,
        **{name: getattr(found.cost, name) for name in _COSTS},
        "fit_s": found.fit.fit_s,
        "model_bytes": found.artifact.model_bytes,
        "labels": found.dataset.label_origin,
    }


def _provenance(file: StoreFile, found: RunRecords) -> dict[str, Any]:
    run, dataset = found.run, found.dataset
    versions = reader.audit(file, run=run.run_id, event="versions", limit=1).events
    return {
        "run_id": run.run_id,
        "dataset": run.dataset,
        "entity": run.entity,
        "entity_hash": run.entity_hash,
        # The name alone: an export travels, and the path says where its author keeps things.
        "source": Path(source_of(dataset).path).name,
        "fit": dataset.fit,
        "seed": run.seed,
        "tier": run.tier,
        "measured_at": f"{versions[0].logged_at:%Y-%m-%dT%H:%M:%SZ}" if versions else None,
        "versions": versions[0].detail if versions else None,
    }


def _alarm_entries(
    pooled: PooledAlarms, points: list[Alarms | None], entities: list[EntityRecord], setting: AlarmSetting
) -> dict[str, Any]:
    evidence, hertz, waited = pooled.evidence, entities[0].rate_hz, pooled.rows_to_detect
    healthy, flagged = (
        sum(getattr(point, name) for point in points) for name in ("healthy_rows", "flagged_rows")
    )
    return {
        "summary": wording.what_it_does(pooled, setting, wording.time_of_rows(entities, waited)),
        "rate": setting.rate,
        "max_false_alarms": setting.budget,
        "readiness": evidence.readiness,
        "held_out_rows": round(pooled.held_out_rows),
        "events": evidence.faults,
        "events_caught": evidence.caught,
        "caught_share": evidence.caught_share,
        "named_share": pooled.named_share,
        "rows_to_detect": waited,
        "seconds_to_detect": waited / hertz if hertz and waited is not None else None,
        "false_alarm_count": evidence.count,
        "false_alarms": evidence.rate,
        "false_alarms_upper": evidence.upper,
        "healthy_hours": evidence.hours,
        "healthy_share_flagged": flagged / healthy,
        "false_alarms_per_1000_rows": 1000 * evidence.count / healthy,
        "false_alarms_per_hour": evidence.rate if evidence.clocked else None,
    }


def _vectors(test: Part, scores: NDArray[np.float64], shape: Shape) -> bytes:
    """The first test rows in their segments, and the stored score that `step` gives for each.

    Short segments are slower to score per row, so a board must time them as the host did.
    """
    first_score = shape.window + shape.settle
    lasts = test.window_starts(first_score)[:_VECTOR_WINDOWS] + first_score - 1
    end = int(lasts[-1]) + 1
    expected = np.full(end, np.nan)
    expected[lasts] = scores[lasts - shape.delay]
    stream = io.BytesIO()
    starts = [start for start in test.starts if start < end]
    np.savez_compressed(stream, rows=test.rows[:end], starts=starts, scores=expected)
    return stream.getvalue()


def _write_folder(out: Path, contents: dict[str, bytes]) -> None:
    out = out.resolve()
    partial = out.with_name(f".{uuid4().hex}.partial")
    try:
        partial.mkdir(parents=True)
        for name, content in contents.items():
            (partial / name).write_bytes(content)
        # An empty folder that is already there stays itself: it may be the user's working directory.
        moves = [(partial / name, out / name) for name in contents] if out.exists() else [(partial, out)]
        for source, target in moves:
            shutil.move(source, target)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}.", "Give another --out.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)
