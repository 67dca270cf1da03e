"""Turns cells into jobs: drops what is done, shares fits, and puts the cheapest first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from engine.detectors.spec import Runtime
from engine.ladder.cells import Cell, detector_version, digest
from engine.ladder.estimate import nominal_s
from engine.ladder.jobs import Fitted, Job, Task
from engine.ladder.tiers import Tier
from engine.measure.host import Host
from store import reader
from store.file import StoreFile
from store.reader import Catalogue
from store.records import Status


@dataclass(frozen=True)
class Plan:
    """`done` and `failed` count the cells that the store already has, and that are not run again."""

    jobs: tuple[Job, ...]
    done: int = 0
    failed: int = 0

    @property
    def runs(self) -> int:
        return sum(len(job.tasks) for job in self.jobs)

    def __add__(self, other: "Plan") -> "Plan":
        return Plan(self.jobs + other.jobs, self.done + other.done, self.failed + other.failed)


def settled(file: StoreFile, run_ids: Sequence[str], retry: bool) -> dict[str, Status]:
    """Those of the runs that are stored and are not to be made again."""
    stored = reader.statuses(file, run_ids)
    return {run_id: status for run_id, status in stored.items() if not (retry and status is Status.FAILED)}


def plan(
    file: StoreFile, catalogue: Catalogue, cells: Sequence[Cell], host: Host, retry: bool = False
) -> Plan:
    entities = {
        (entity.dataset, entity.name): entity for group in catalogue.entities.values() for entity in group
    }
    tasks = {}
    for cell in cells:
        entity = entities[cell.dataset, cell.entity]
        run_id = digest(cell.dataset, entity.entity_hash, _model_key(cell), cell.config.runtime,
                        cell.config.device, cell.config.threads, host.name)  # fmt: skip
        tasks[run_id] = Task(run_id, cell, entity, catalogue.datasets[cell.dataset].buffer)
    kept = settled(file, list(tasks), retry)

    by_model = defaultdict(list)
    for task in tasks.values():
        if task.run_id not in kept:
            by_model[digest(task.entity.train_blob, _model_key(task.cell), host.name)].append(task)
    stored = defaultdict(list)
    for fit_key, text in reader.fitted_models(file, list(by_model)):
        fitted = msgspec.json.decode(text, type=Fitted)
        if all(map(file.blobs.sound, fitted.blobs.values())):
            stored[fit_key].append(fitted)

    jobs = [job for key, group in by_model.items() for job in _share(Job(key, host, ()), group, stored[key])]
    failed = sum(status is Status.FAILED for status in kept.values())
    return Plan(tuple(sorted(jobs, key=lambda job: nominal_s(job.lead.config))), len(kept) - failed, failed)


def _model_key(cell: Cell) -> tuple[object, ...]:
    config = cell.config
    return config.detector, detector_version(config.detector), config.overrides, config.scale, cell.seed


def _share(blank: Job, tasks: list[Task], stored: list[Fitted]) -> list[Job]:
    """A ladder cell needs a model fitted under its own cap; any other cell takes whichever model there is."""
    if tasks[0].cell.config.runtime == Runtime.PYOD:
        # The library's objects cannot be saved without pickle, so every run fits its own.
        return [replace(blank, tasks=(task,)) for task in tasks]
    models = {(fitted.threads, fitted.device): fitted for fitted in stored}
    groups: dict[tuple[int, str], list[Task]] = {}
    for task in sorted(tasks, key=lambda task: task.cell.tier == Tier.CUSTOM):
        cap = task.cell.config.threads, task.cell.config.device
        if task.cell.tier == Tier.CUSTOM:
            cap = max((*models, *groups), default=cap, key=lambda other: other[0])
        groups.setdefault(cap, []).append(task)
    return [replace(blank, tasks=tuple(group), fitted=models.get(cap)) for cap, group in groups.items()]
