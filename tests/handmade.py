"""Stores whose runs are written by hand, so that answers can be worked out on paper."""

import json
from dataclasses import dataclass, fields
from uuid import uuid4

import msgspec

from engine.data.source import Source
from engine.detectors import registry
from engine.ladder.cells import EVALUATION_VERSION, detector_version
from engine.measure.host import this_host
from store import writer
from store.file import StoreFile
from store.records import (
    Alarms,
    Artifact,
    Cost,
    DatasetRecord,
    EntityRecord,
    Evaluation,
    Fit,
    PartName,
    Records,
    Run,
    Shape,
    Status,
)  # fmt: skip
from store.sql import insert

HERE = this_host().name


@dataclass
class Made:
    run: Run
    records: Records

    def add_to(self, file, events=(), renewed=()):
        writer.add_runs(file, [self.run], self.records, events, renewed)


def entity(name, position=0, dataset="fleet", events=5, rate=0.1, rate_hz=None, **more):
    """Events of 10 rows each; `events=None` means no labels."""
    spans = None if events is None else [{"start": 20 * i, "stop": 20 * i + 10} for i in range(events)]
    return EntityRecord(
        dataset, name, position, f"hash-{name}", '[{"name": "speed", "unit": "km/h"}]',
        None if spans is None else json.dumps(spans), events or 0, rate if events else None, rate_hz,
        100_000, 1000, "train", "test", 20, **more,
    )  # fmt: skip


def alarms(false_alarms, caught=4, healthy_rows=36_000, flagged_rows=0, held_out_rows=360_000, **more):
    """The same outcome at every rate and budget, as keywords of `run`."""
    counts = {"false_alarms": false_alarms, "flagged_rows": flagged_rows, "held_out_rows": held_out_rows}
    counts |= {"caught": caught, "rows_to_detect": 20, "healthy_rows": healthy_rows} | more
    return {
        "alarms": tuple(Alarms(1, rate=rate, **counts) for rate in (0.01, 0.001, 0.0001)),
        "curve": (Alarms(1, budget=1e-6, **counts),),
    }


def run(detector, entity="a", auc_pr=0.5, wps=1e6, p99=10.0, **given):
    """Each further keyword sets the field of that name in whichever record has it."""
    run_id, ok = given.pop("run_id", uuid4().hex[:16]), given.get("status", Status.OK) is Status.OK
    version = detector_version(detector) if registry.is_installed(detector) else "1"
    values = {
        "dataset": "fleet", "entity": entity, "entity_hash": f"hash-{entity}", "detector": detector,
        "version": version, "overrides": "{}", "params": "{}", "changes": "[]", "tier": "custom",
        "scale": 1.0,
        "threads": 1, "device": "cpu", "runtime": "onnx", "backend": "onnx", "seed": 0, "host": HERE,
        "target": HERE, "cores": 2, "status": Status.OK, "recipe": run_id, "fit_s": 1.0, "parameters": 1,
        "shape": Shape(delay=given.pop("delay", 0)), "has_holdout": True, "limits": {}, "blobs": {},
        "model_bytes": 100, "part": PartName.TEST, "n_scored": 1000, "n_unscored": 0, "auc_pr": auc_pr,
        "event_auc_pr": () if auc_pr is None else (auc_pr,) * 5, "infer_s": 1000 / wps, "infer_spread": 0.0,
        "timed_s": 1.0, "latency_p50_us": p99, "latency_p99_us": p99, "latency_max_us": p99,
        "latency_calls": 662,
        "noisy": False, "cpu_ratio": 1.0, "memory_bytes": 1000, "run_id": run_id,
    }  # fmt: skip
    values |= {
        f"{name}_id": run_id for name in ("fit", "model", "artifact", "evaluation", "cost") if ok
    } | given

    def record(kind, **own):
        return kind(
            **{field.name: values[field.name] for field in fields(kind) if field.name in values} | own
        )

    if not ok:
        return Made(record(Run), Records())
    fit = record(Fit, threads=given.get("fit_threads", 1))
    evaluation = record(Evaluation, version=given.get("evaluation_version", EVALUATION_VERSION))
    parts = {"fit": fit, "artifact": record(Artifact), "evaluation": evaluation, "cost": record(Cost)}
    return Made(record(Run), Records(*({values[f"{name}_id"]: each} for name, each in parts.items())))


def make_store(path, runs, entities="a", dataset="fleet", labels="given", fit="per-entity", **about):
    file = StoreFile(path)
    file.create()
    source = msgspec.json.encode(Source("/recordings/fleet")).decode()
    records = [entity(name, at, dataset, **about) for at, name in enumerate(entities)]
    writer.put_dataset(file, DatasetRecord(dataset, source, "print", fit, labels, 100), records, [])
    for host in {each.run.host for each in runs}:
        writer.put_versions(file, dataset, host, {each.run.detector: each.run.version for each in runs})
    with file.writing() as connection:
        insert(connection, "runs", [each.run for each in runs])
        for table in vars(Records()):
            insert(connection, table, [one for each in runs for one in getattr(each.records, table).values()])
    return file
