"""From a source to a dataset."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from engine.data.demo import demo_vehicle
from engine.data.model import Dataset, Entity, Event, Part, Signal, runs_of
from engine.data.source import DEMO, LabelOrigin, Source
from store.errors import UserError

READER_VERSION = 0


def source_files(source: Source) -> list[Path]:
    if source.path == DEMO:
        return []
    path = Path(source.path)
    if not path.exists():
        raise UserError(f"{path} does not exist.", "Check the path.")
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def _entity(file: Path) -> Entity:
    name, root = file.name.split(".")[0], file.parents[1]
    if match := re.search(r"_tr_(\d+)_", name):
        table, cut = np.loadtxt(file, delimiter=",", skiprows=1), int(match[1])
        train, test, labels = table[:cut, :-1], table[cut:, :-1], table[cut:, -1] > 0
    elif file.suffix == ".npy":
        train, test = np.load(root / "train" / file.name), np.load(file)
        labels = np.zeros(len(test), dtype=bool)
        for row in csv.reader((root / "labeled_anomalies.csv").read_text().splitlines()):
            for start, end in json.loads(row[2]) if row[0] == name else ():
                labels[start : end + 1] = True
    else:
        train, test, marks = (
            np.loadtxt(root / part / file.name, delimiter=",") for part in ("train", "test", "test_label")
        )
        labels = marks > 0
    signals = tuple(Signal(f"s{index + 1}") for index in range(train.shape[1]))
    events = tuple(Event(*run) for run in runs_of(labels))
    return Entity(name, signals, Part(train.astype(np.float32)), Part(test.astype(np.float32)), events)


def load(source: Source) -> Dataset:
    if source.path == DEMO:
        return Dataset(DEMO, source, (demo_vehicle(),), LabelOrigin.SYNTHETIC)
    files = [file for file in source_files(source) if file.parent.name == "test" or "_tr_" in file.name]
    return Dataset(Path(source.path).stem, source, tuple(map(_entity, files)), LabelOrigin.GIVEN)
