"""Turns cells into jobs: drops what is done, shares fits, and puts the cheapest first."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from engine import backends
from engine.detectors import registry
from engine.ladder.cells import EVALUATION_VERSION, Cell
from engine.ladder.estimate import nominal_s
from engine.ladder.jobs import Job, Task
from engine.ladder.recipes import recipe_of, sources_of
from engine.ladder.tiers import SCALE
from engine.measure.host import Host
from store import reader
from store.file import StoreFile
from store.reader import Catalogue, RunState
from store.records import Fit, Run, Status


@dataclass(frozen=True)
class Plan:
    """`done` and `failed` count the cells that the store already has. Some that are done may be `renewed`.

    `finished` are the good runs that the request covers, and that need nothing more.
    """

    jobs: tuple[Job, ...]
    done: int = 0
    failed: int = 0
    finished: tuple[Run, ...] = ()

    @property
    def tasks(self) -> list[Task]:
        return [task for job in self.jobs for task in job.tasks]

    @property
    def renewed(self) -> int:
        return sum(task.stored is not None for task in self.tasks)

    @property
    def runs(self) -> int:
        return len(self.tasks) - self.renewed

    def __add__(self, other: Plan) -> Plan:
        return Plan(
            self.jobs + other.jobs,
            self.done + other.done,
            self.failed + other.failed,
            self.finished + other.finished,
        )


def plan(
    file: StoreFile,
    catalogue: Catalogue,
    cells: Sequence[Cell],
    host: Host,
    also: Callable[[Cell], bool] = lambda cell: False,
    retry: bool = False,
    retime: bool = False,
) -> Plan:
    """Stored runs that are not among the cells are renewed too, where they need it and `also` says so."""
    entities = {(each.dataset, each.name): each for group in catalogue.entities.values() for each in group}
    states, sound = reader.run_states(file, catalogue.datasets, host.name), cache(file.blobs.sound)

    def run_id(cell: Cell) -> str:
        return cell.run_id(entities[cell.dataset, cell.entity].entity_hash, host.name)

    def needs_renewal(state: RunState) -> bool:
        stale = retime or state.noisy or state.evaluation_version != EVALUATION_VERSION
        return state.run.status is Status.OK and (stale or not all(map(sound, state.blobs)))

    wanted = {run_id(cell): cell for cell in cells}
    finished = []
    for key, state in states.items():
        cell = Cell.of(state.run.dataset, state.run)
        usable = (cell.dataset, cell.entity) in entities and _can_run(cell)
        if key in wanted or (usable and also(cell) and run_id(cell) == key):
            if needs_renewal(state):
                wanted.setdefault(key, cell)
            elif state.run.status is Status.OK:
                finished.append(state.run)

    by_recipe: dict[str, list[Task]] = defaultdict(list)
    done = failed = 0
    for key, cell in wanted.items():
        stored = None
        if known := states.get(key):
            if known.run.status is not Status.FAILED:
                done, stored = done + 1, known.run
                if not needs_renewal(known):
                    continue
            elif not retry:
                failed += 1
                continue
        entity = entities[cell.dataset, cell.entity]
        buffer, changes = catalogue.datasets[cell.dataset].buffer, cell.config.changes_on(entity)
        task = Task(key, cell, entity, buffer, changes, stored, retime)
        by_recipe[recipe_of(cell.config, cell.seed, entity, changes)].append(task)

    own_fits = {task.stored.fit_id or "" for tasks in by_recipe.values() for task in tasks if task.stored}
    fits = [
        fit
        for fit in reader.fits(file, host.name, by_recipe, own_fits)
        if all(map(sound, fit.blobs.values()))
    ]
    by_id, of_recipe = {fit.fit_id: fit for fit in fits}, defaultdict(list)
    for fit in fits:
        of_recipe[fit.recipe].append(fit)
    jobs = [
        job for key, tasks in by_recipe.items() for job in _share(key, host, tasks, of_recipe[key], by_id)
    ]
    jobs.sort(key=lambda job: (nominal_s(job.lead.config), len(job.sources)))
    return Plan(tuple(jobs), done, failed, tuple(finished))


def _can_run(cell: Cell) -> bool:
    return registry.is_installed(cell.config.detector) and cell.config.runtime in backends.every()


def _sources(task: Task) -> dict[str, str]:
    cell, entity = task.cell, task.entity
    return {
        config.detector: recipe_of(config, cell.seed, entity, config.changes_on(entity))
        for config in sources_of(cell.config, entity)
    }


def _share(recipe: str, host: Host, tasks: list[Task], stored: list[Fit], by_id: dict[str, Fit]) -> list[Job]:
    """A stored run keeps its fit, a ladder cell needs one under its own cap, and others take any."""
    by_cap = {fit.threads: fit for fit in reversed(stored)}
    groups: dict[int | str, list[Task]] = defaultdict(list)
    caps = set(by_cap)
    for task in sorted(tasks, key=lambda task: task.cell.tier not in SCALE):
        if task.stored and task.stored.fit_id in by_id:
            groups[task.stored.fit_id].append(task)
            continue
        cap = task.cell.config.fit_threads
        caps.add(cap := max(caps, default=cap) if task.cell.tier not in SCALE else cap)
        groups[by_cap[cap].fit_id if cap in by_cap else cap].append(task)
    return [
        Job(recipe, host, tuple(group), by_id.get(str(key)), sources=_sources(group[0]))
        for key, group in groups.items()
    ]
