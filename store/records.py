"""The rows of the store. Each field is the column of the same name."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    SKIPPED = "skipped"


class PartName(StrEnum):
    VALIDATION = "validation"
    TEST = "test"


class Blob(StrEnum):
    """What a record's file is for. A backend may name others."""

    GRAPH = "graph"
    WEIGHTS = "weights"
    STATE = "state"
    HELD_OUT = "held-out"
    SCORES = "scores"
    HEALTHY_SCORES = "healthy scores"


@dataclass(frozen=True)
class SourceFile:
    """A file as it was when a dataset was read from it."""

    path: str
    size: int
    modified_ns: int
    sha256: str


@dataclass(frozen=True)
class DatasetRecord:
    """`source` is JSON: the path and the read options. `buffer` is VUS's buffer, in rows."""

    name: str
    source: str
    fingerprint: str
    fit: str
    label_origin: str
    buffer: int
    files: tuple[SourceFile, ...] = ()


@dataclass(frozen=True)
class EntityRecord:
    """`signals` and the events are JSON, since few readers need them and an entity may have thousands.

    `anomaly_rate` is None unless the test part has both classes. Without a `validation_blob`, blocks of the
    training rows stand in. `healthy_blob` has the test rows as they were before faults were injected.
    `whole_recording` says that no row of the test recording was trained on. `beyond_training` names the
    signals that leave their training range in healthy test rows, with the share of those rows.
    `longest_holds` are the most rows that each signal went without a sample, and `gap_s` the silence of all
    that ends a segment. `times_blob` has the seconds into its recording of each test row, or of
    each in a copy.
    """

    dataset: str
    name: str
    position: int
    entity_hash: str
    signals: str
    events: str | None
    n_events: int
    anomaly_rate: float | None
    rate_hz: float | None
    train_rows: int
    test_rows: int
    train_blob: str
    test_blob: str
    n_signals: int
    validation_blob: str | None = None
    validation_events: str | None = None
    healthy_blob: str | None = None
    whole_recording: bool = False
    beyond_training: dict[str, float] = field(default_factory=dict)
    longest_holds: tuple[int, ...] = ()
    gap_s: float | None = None
    times_blob: str | None = None

    @property
    def blobs(self) -> list[str]:
        names = self.train_blob, self.test_blob, self.validation_blob, self.healthy_blob, self.times_blob
        return [name for name in names if name]


@dataclass(frozen=True)
class Shape:
    """How a model's rows become scores. `Model` describes the fields."""

    window: int = 1
    delay: int = 0
    settle: int = 0
    smooth: int = 1
    chunk: int = 256

    @property
    def history(self) -> int:
        """How many earlier rows a row's score draws on."""
        return self.window + self.settle + self.smooth - 2


@dataclass(frozen=True)
class Fit:
    """One training. Its `recipe` is the training rows, detector version, final parameters, seed and device.

    A recipe is fitted again only for the fit time under another cap. Fits that come out alike have one
    `model_id`, and so share their artifacts. `limits` are the sizes of the thread pools. `has_holdout` says
    that blocks of the training rows can stand in for a validation part: either this model did not see them,
    or a second one did not, whose scores of them are among the `blobs`.
    """

    fit_id: str
    recipe: str
    model_id: str
    host: str
    threads: int
    device: str
    fit_s: float
    shape: Shape
    parameters: int | None
    has_holdout: bool
    limits: dict[str, int]
    blobs: dict[str, str]


@dataclass(frozen=True)
class Artifact:
    """A fitted model as one backend runs it."""

    artifact_id: str
    model_id: str
    backend: str
    model_bytes: int | None
    blobs: dict[str, str]


@dataclass(frozen=True)
class Alarms:
    """A threshold and debounce from the validation part, and what they did on the evaluated part.

    They were set for a `rate`, the share of validation rows above the threshold, or else for every `budget`
    from this one up, in false alarms per row. `debounce` is the step up, the step down, and the levels at
    which the alarm is raised and heals. `named` counts the caught faults whose first suspect was right.
    """

    threshold: float
    rate: float | None = None
    budget: float | None = None
    debounce: tuple[int, int, int, int] = (1, 1, 1, 0)
    caught: int = 0
    named: int | None = None
    rows_to_detect: float | None = None
    false_alarms: int = 0
    flagged_rows: int = 0
    healthy_rows: int = 0
    held_out_rows: int = 0


@dataclass(frozen=True)
class Evaluation:
    """An artifact's scores on one part of an entity. `alarms` are by rate, and `curve` by rising budget."""

    evaluation_id: str
    artifact_id: str
    part: PartName
    version: int
    n_scored: int
    n_unscored: int
    auc_pr: float | None = None
    auc_roc: float | None = None
    vus_pr: float | None = None
    vus_roc: float | None = None
    range_f1: float | None = None
    affiliation_f1: float | None = None
    event_auc_pr: tuple[float, ...] = ()
    kind_auc_pr: dict[str, float] = field(default_factory=dict)
    alarms: tuple[Alarms, ...] = ()
    curve: tuple[Alarms, ...] = ()
    blobs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cost:
    """What an artifact takes on a `target`, a kind of host, under a thread cap.

    A pass over `n_scored` windows took `infer_s`. A `noisy` timing was disturbed, and is to be taken again.
    """

    cost_id: str
    artifact_id: str
    target: str
    threads: int
    n_scored: int
    infer_s: float
    infer_spread: float | None
    timed_s: float
    latency_p50_us: float
    latency_p99_us: float
    latency_max_us: float
    latency_calls: int
    noisy: bool
    cpu_ratio: float
    memory_bytes: int | None


@dataclass(frozen=True)
class FirmwareCost:
    """What an artifact's whole monitor takes on a microcontroller, in the C of the generator's `version`.

    `instructions` are counted and `cycles` estimated, each the most of so many `samples`. One that is skipped
    and has `weight_bytes` was too heavy to be worth compiling; one that failed without them was cut off. With
    `rough_suspects` the C names its suspect by a rule of its own, which the run's figures are not about.
    """

    artifact_id: str
    target: str
    version: int
    toolchain: str
    status: Status
    reason: str | None = None
    weight_bytes: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    instructions: int | None = None
    cycles: int | None = None
    samples: int | None = None
    rough_suspects: bool = False


@dataclass(frozen=True)
class Change:
    """One parameter on its way down the ladder. `reason` says why `final` is not `scaled`."""

    name: str
    role: str
    baseline: Any
    scaled: Any
    final: Any
    reason: str = ""


@dataclass(frozen=True)
class Run:
    """One finished cell of the ladder on one entity, and the records that it is made of.

    `overrides`, `params` and `changes` are JSON, since parameters have any type.
    """

    run_id: str
    dataset: str
    entity: str
    entity_hash: str
    detector: str
    version: str
    overrides: str
    params: str
    changes: str
    tier: str
    scale: float
    threads: int
    device: str
    runtime: str
    seed: int
    host: str
    cores: int
    status: Status
    reason: str | None = None
    anomaly_rate: float | None = None
    fit_id: str | None = None
    artifact_id: str | None = None
    evaluation_id: str | None = None
    validation_id: str | None = None
    cost_id: str | None = None


@dataclass(frozen=True)
class Records:
    """Fits and what came of them, each by its id."""

    fits: dict[str, Fit] = field(default_factory=dict)
    artifacts: dict[str, Artifact] = field(default_factory=dict)
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    costs: dict[str, Cost] = field(default_factory=dict)

    @property
    def blobs(self) -> set[str]:
        holders: list[Fit | Artifact | Evaluation] = [
            *self.fits.values(),
            *self.artifacts.values(),
            *self.evaluations.values(),
        ]
        return {name for record in holders for name in record.blobs.values()}


class TrialOutcome(StrEnum):
    OK = "ok"
    OVER_LIMIT = "over-limit"
    HOPELESS = "hopeless"
    FAILED = "failed"


@dataclass(frozen=True)
class Trial:
    """One configuration as a search judged it, `elapsed_s` into the search.

    `value` is in the search's metric. `glance` is the AUC-PR of a first look, by which hopeless ones are
    stopped. `strain` is the largest share that it takes of any limit, and so above 1 if it breaks one.
    """

    search_id: str
    dataset: str
    number: int
    detector: str
    overrides: str
    scale: float
    runtime: str
    outcome: TrialOutcome = TrialOutcome.FAILED
    reason: str | None = None
    value: float | None = None
    auc_pr: float | None = None
    glance: float | None = None
    strain: float | None = None
    cycles: float | None = None
    seconds: float = 0.0
    elapsed_s: float = 0.0


@dataclass(frozen=True)
class Search:
    """One that has ended. `finalists` are trials by number, its own choice first.

    `basis` says in words what judged the trials, and `labelled` names the entities whose test labels did.
    """

    search_id: str
    dataset: str
    host: str
    question: str
    metric: str
    basis: str
    labelled: tuple[str, ...]
    detectors: tuple[str, ...]
    trials: int
    seconds: float
    finalists: tuple[int, ...]


@dataclass(frozen=True)
class AuditEvent:
    """`logged_at` is in UTC. Events about a dataset as a whole have no `run_id`."""

    dataset: str
    run_id: str | None
    event: str
    detail: str
    logged_at: datetime = field(default_factory=lambda: datetime.now(UTC).replace(tzinfo=None))
