"""What the runner and its workers say to each other, one line of JSON at a time."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from engine.data.model import Part
from engine.data.stored import load_part
from engine.ladder.jobs import Fitted, Task
from engine.ladder.scaling import Change, final_params
from engine.measure.metrics import Quality
from engine.runtime.timing import Timing
from store.blobs import Blobs
from store.records import Alarms, Status


class Step(StrEnum):
    """Each is a function from `Work` to its result, named as `module.function`."""

    FIT = "fitting.fit"
    QUANTISE = "fitting.quantise"
    FIT_LIVE = "measuring.fit_live"
    MEASURE = "measuring.measure"

    @property
    def phase(self) -> str:
        return {"quantise": "quantising", "measure": "scoring"}.get(self.partition(".")[2], "fitting")


@dataclass(frozen=True)
class Work:
    """`threads` is the worker's cap. `cpus` pins a fit to its cores."""

    step: Step
    folder: str
    task: Task
    changes: list[Change]
    threads: int
    fitted: Fitted | None = None
    cpus: list[int] = field(default_factory=list)

    @property
    def blobs(self) -> Blobs:
        return Blobs(Path(self.folder))

    @property
    def params(self) -> dict[str, object]:
        return final_params(self.changes)

    @property
    def smooth(self) -> int:
        return int(final_params(self.changes).get("smooth", 1))

    def part(self, blob: str) -> Part:
        return load_part(self.blobs, blob)


@dataclass(frozen=True)
class Measured:
    """Without a `quality`, `unjudged` says why."""

    timing: Timing
    limits: dict[str, int]
    scores: str
    n_unscored: int
    model_bytes: int | None
    memory_bytes: int | None
    quality: Quality | None
    unjudged: str | None
    alarms: tuple[Alarms, ...]


@dataclass(frozen=True)
class Stopped:
    """A step that gave no result. `trace` is for the audit log."""

    status: Status
    reason: str
    trace: str = ""


@dataclass(frozen=True)
class Reply:
    """One of the fields is set. `abort` is a fault of the store, not of the run: problem and remedy."""

    fitted: Fitted | None = None
    measured: Measured | None = None
    stopped: Stopped | None = None
    abort: tuple[str, str] | None = None
