"""Writes a run as a folder to ship: the measured model, its manifest, test vectors and the timed code."""

import hashlib
import io
import json
import shutil
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part
from engine.data.source import LabelOrigin
from engine.data.stored import events_of, load_part, signals_of, source_of
from engine.detectors.spec import Runtime
from engine.ladder.jobs import Blob, Fitted
from engine.measure import alarms
from engine.runtime.scorer import manifest_checksum
from engine.selection.runs import scores_of
from store import reader
from store.errors import UserError
from store.file import StoreFile
from store.records import Alarms, DatasetRecord, EntityRecord, Run, Status

FORMAT = 1
CODE = ("scorer.py", "timing.py", "check.py")
_VECTOR_WINDOWS = 10_000
_MEASURED = (
    "host", "auc_pr", "auc_roc", "vus_pr", "vus_roc", "anomaly_rate", "kind_auc_pr", "wps", "latency_p50_us",
    "latency_p99_us", "latency_max_us", "latency_calls", "noisy", "fit_s", "model_bytes", "memory_bytes",
)  # fmt: skip


def export(file: StoreFile, run_id: str, out: Path, alarm_rate: float) -> dict[str, Any]:
    """Writes the folder whole or not at all, and gives its manifest."""
    if not 0 <= alarm_rate < 1:
        raise UserError(f"--alarm-rate is a share of rows, at least 0 and below 1, not {alarm_rate:g}.")
    run = reader.find_run(file, run_id)
    _check_exportable(run, out)
    catalogue = reader.catalogue(file)
    dataset = catalogue.datasets[run.dataset]
    entity = next(entity for entity in catalogue.entities[run.dataset] if entity.name == run.entity)
    fitted = msgspec.json.decode(run.fitted or "", type=Fitted)
    test, scores = load_part(file.blobs, entity.test_blob), scores_of(file, run)
    params = json.loads(run.params)

    manifest: dict[str, Any] = {
        "format": FORMAT,
        "detector": run.detector,
        "params": params,
        "scale": run.scale,
        "runtime": run.runtime,
        "threads": run.threads,
        "signals": [asdict(signal) for signal in signals_of(entity)],
        "rate_hz": entity.rate_hz,
        "window": fitted.window,
        "delay": fitted.delay,
        "smooth": params.get("smooth", 1),
        "chunk": fitted.chunk_for(run.threads, run.device),
        "threshold": None,
        "alarms": None,
        "warnings": ["The training part is too short to hold rows out, so there is no alarm threshold."],
        "measured": {name: getattr(run, name) for name in _MEASURED} | {"labels": dataset.label_origin},
        "provenance": _provenance(file, run, dataset),
    }
    if Blob.HELD_OUT in run.blobs:
        (held_out,) = file.blobs.arrays(run.blobs[Blob.HELD_OUT])
        history = alarms.history_rows(fitted.window, manifest["smooth"])
        judged = alarms.judge(scores, held_out, alarm_rate, test, events_of(entity), fitted.delay, history)
        manifest |= _alarm_entries(judged, entity)
    if dataset.label_origin in (LabelOrigin.INJECTED, LabelOrigin.SYNTHETIC):
        manifest["warnings"].append(
            f"Quality was measured on {dataset.label_origin} faults, not observed ones."
        )

    contents = {name: (resources.files("engine.runtime") / name).read_bytes() for name in CODE}
    contents["model.onnx"] = file.blobs.get(run.blobs[Blob.GRAPH])
    contents["vectors.npz"] = _vectors(test, scores, fitted)
    manifest["sha256"] = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    manifest["sha256"]["manifest.json"] = manifest_checksum(manifest)
    contents["manifest.json"] = json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"
    _write_folder(out, contents)
    return manifest


def _check_exportable(run: Run, out: Path) -> None:
    if run.status is not Status.OK:
        raise UserError(f"Run {run.run_id} has no measured model. Its status is {run.status}: {run.reason}.")
    if run.runtime not in (Runtime.ONNX, Runtime.ONNX_INT8):
        raise UserError(
            f"Run {run.run_id} was measured with the {run.runtime} runtime, not as an ONNX model.",
            "Export a run whose runtime is onnx or onnx-int8.",
        )
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already holds something.", "Give a new or empty folder as --out.")


def _provenance(file: StoreFile, run: Run, dataset: DatasetRecord) -> dict[str, Any]:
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


def _alarm_entries(judged: Alarms, entity: EntityRecord) -> dict[str, Any]:
    healthy, hertz, waited = judged.healthy_rows, entity.rate_hz, judged.rows_to_detect
    share, per_row = (
        (judged.flagged_rows / healthy, judged.false_alarms / healthy) if healthy else (None, None)
    )
    warnings = alarms.warnings(
        judged.rate, share, bool(entity.n_events) and not judged.caught, judged.held_out_rows
    )
    outcome = {
        "rate": judged.rate,
        "held_out_rows": judged.held_out_rows,
        "events": entity.n_events,
        "events_caught": judged.caught,
        "rows_to_detect": waited,
        "seconds_to_detect": waited / hertz if hertz and waited is not None else None,
        "healthy_share_flagged": share,
        "false_alarms_per_1000_rows": None if per_row is None else 1000 * per_row,
        "false_alarms_per_hour": 3600 * hertz * per_row if hertz and per_row is not None else None,
    }
    return {"threshold": judged.threshold, "alarms": outcome, "warnings": warnings}


def _vectors(test: Part, scores: NDArray[np.float64], fitted: Fitted) -> bytes:
    """The first test rows in their segments, and the stored score that `step` gives for each.

    Short segments are slower to score per row, so a board must time them as the host did.
    """
    windows = test.window_starts(fitted.window)[:_VECTOR_WINDOWS]
    end = int(windows[-1]) + fitted.window
    expected = np.full(end, np.nan)
    expected[windows + fitted.window - 1] = scores[windows + fitted.window - 1 - fitted.delay]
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
