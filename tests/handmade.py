"""Stores whose runs are written by hand, so that answers can be worked out on paper."""

import json
from uuid import uuid4

import msgspec

from engine.data.source import Source
from engine.detectors import registry
from engine.ladder.cells import detector_version
from engine.measure.host import this_host
from store import writer
from store.file import StoreFile
from store.records import DatasetRecord, EntityRecord, Run, Status
from store.sql import insert

HERE = this_host().name


def entity(name, position=0, dataset="fleet", events=5, rate=0.1, rate_hz=None):
    """Events of 10 rows each; `events=None` means no labels."""
    spans = None if events is None else [{"start": 20 * i, "stop": 20 * i + 10} for i in range(events)]
    return EntityRecord(
        dataset, name, position, f"hash-{name}", '[{"name": "speed", "unit": "km/h"}]',
        None if spans is None else json.dumps(spans), events or 0, rate if events else None, rate_hz,
        1000, 1000, "train", "test",
    )  # fmt: skip


def version_of(detector):
    return detector_version(detector) if registry.is_installed(detector) else "1"


def run(detector, entity="a", auc_pr=0.5, wps=1e6, p99=10.0, **fields):
    defaults = {
        "run_id": uuid4().hex[:16], "dataset": "fleet", "entity_hash": f"hash-{entity}",
        "version": version_of(detector), "overrides": "{}", "params": "{}", "tier": "custom",
        "scale": 1.0, "threads": 1, "device": "cpu",
        "runtime": "onnx", "seed": 0, "host": HERE, "cores": 2, "status": Status.OK,
    }  # fmt: skip
    if fields.get("status", Status.OK) is Status.OK:
        defaults |= {
            "auc_pr": auc_pr, "wps": wps, "latency_p99_us": p99, "delay": 0, "fit_s": 1.0, "fit_threads": 1,
            "infer_s": 0.1, "memory_bytes": 1000, "model_bytes": 100,
            "event_auc_pr": () if auc_pr is None else (auc_pr,) * 5,
        }  # fmt: skip
    return Run(detector=detector, entity=entity, **(defaults | fields))


def make_store(path, runs, entities="a", dataset="fleet", labels="given", **about):
    file = StoreFile(path)
    source = msgspec.json.encode(Source("/recordings/fleet")).decode()
    records = [entity(name, at, dataset, **about) for at, name in enumerate(entities)]
    writer.put_dataset(file, DatasetRecord(dataset, source, "print", "per-entity", labels, 100), records, [])
    for host in {each.host for each in runs}:
        writer.put_versions(file, dataset, host, {each.detector: each.version for each in runs})
    with file.writing() as connection:
        insert(connection, "runs", runs)
    return file
