"""What a worker is asked to do and what it replies, as one line of JSON each."""

from typing import ClassVar

from msgspec import Struct

from engine.evaluation.stored_model import StoredModel
from engine.ladder.jobs import Task
from engine.measure.budget import AlarmSetting
from engine.runtime.timing import Timing
from store.records import Alarms, Artifact, EntityRecord, Evaluation, FirmwareCost, Fit, Status, Trial


class _Step(Struct, frozen=True, tag=True):
    """`folder` has the store's files, and `threads` is the worker's cap. `phase` names it in a failure."""

    phase: ClassVar[str]
    folder: str
    threads: int


class FitStep(_Step, frozen=True):
    """`reused` are the stored fits that it is made from, by detector. `cpus` pins it to its cores."""

    phase = "fitting"
    task: Task
    recipe: str
    host: str
    reused: dict[str, Fit] = {}
    cpus: list[int] = []


class BuildStep(_Step, frozen=True):
    phase = "building"
    model: StoredModel


class EvaluateStep(_Step, frozen=True):
    """`tests` are entities with their buffers. Nothing is timed, so it may spread over so many `cores`."""

    phase = "scoring"
    model: StoredModel
    tests: list[tuple[EntityRecord, int]]
    validations: dict[str, Evaluation]
    cores: int


class TimeStep(_Step, frozen=True):
    """On the test rows of the model's entity, whose evaluated `scores` a timed pass has to give."""

    phase = "timing"
    model: StoredModel
    scores: str


class CountStep(_Step, frozen=True):
    """On the stored `rows` with these `scores`, and with the alarms of this `point`."""

    phase = "counting"
    model: StoredModel
    target: str
    rows: str
    scores: str
    point: Alarms | None
    most_flash: float | None


class Limits(Struct, frozen=True):
    """What a trial may take; None is no limit. Times are this host's, and hold for one thread."""

    delay: float | None = None
    memory_bytes: float | None = None
    latency_us: float | None = None
    wps: float | None = None
    target: str | None = None
    flash_bytes: float | None = None
    cycles: float | None = None
    cycles_per_instruction: float | None = None


class TrialStep(_Step, frozen=True):
    """Judges the `trial` on the entities' validation parts, or if `by_labels` on their test parts.

    `folder` is the search's own. It has those parts and no other, and the `fits` that the store has, by
    recipe. A trial whose first look gives less than the `bar` is stopped.
    """

    phase = "trying"
    trial: Trial
    seed: int
    entities: list[EntityRecord]
    by_labels: bool
    metric: str
    setting: AlarmSetting
    limits: Limits
    bar: float
    fits: dict[str, Fit]

    @property
    def files(self) -> set[str]:
        rows = {name for entity in self.entities for name in entity.blobs}
        return rows | {name for fit in self.fits.values() for name in fit.blobs.values()}


Step = FitStep | BuildStep | EvaluateStep | TimeStep | CountStep | TrialStep


class _Reply(Struct, frozen=True, tag=True):
    pass


class Stopped(_Reply, frozen=True):
    """A step that gave no result.

    `trace` is for the audit log, and `wrong` says that the model is at fault.
    """

    status: Status
    reason: str
    trace: str = ""
    wrong: bool = False

    def during(self, phase: str) -> Stopped:
        return Stopped(self.status, f"{phase}: {self.reason}", self.trace, self.wrong)


class Aborted(_Reply, frozen=True):
    """A fault of the store, and not of the run."""

    problem: str
    remedy: str


class Fitted(_Reply, frozen=True):
    fit: Fit


class Built(_Reply, frozen=True):
    artifact: Artifact


class Evaluated(_Reply, frozen=True):
    """`stopped` is by the id that the evaluation would have had."""

    evaluations: list[Evaluation]
    stopped: dict[str, Stopped]


class Timed(_Reply, frozen=True):
    timing: Timing
    limits: dict[str, int]
    memory_bytes: int | None


class Counted(_Reply, frozen=True):
    cost: FirmwareCost


class Tried(_Reply, frozen=True):
    trial: Trial


Reply = Fitted | Built | Evaluated | Timed | Counted | Tried | Stopped
