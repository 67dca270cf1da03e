"""The rows of the store. Each field is the column of the same name."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    SKIPPED = "skipped"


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
    """`signals` and `events` are JSON. `anomaly_rate` is None unless the test part has both classes."""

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


@dataclass(frozen=True)
class Alarms:
    """What the threshold for one nominal false-alarm `rate` did on the test part."""

    rate: float
    threshold: float
    caught: int
    rows_to_detect: float | None
    false_alarms: int
    flagged_rows: int
    healthy_rows: int
    held_out_rows: int = 0


@dataclass(frozen=True)
class Run:
    """One finished cell. `blobs` names its files by purpose.

    `overrides`, `params`, `changes` and `fitted` are JSON.
    """

    run_id: str
    dataset: str
    entity: str
    entity_hash: str
    detector: str
    version: str
    overrides: str
    params: str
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
    auc_pr: float | None = None
    auc_roc: float | None = None
    vus_pr: float | None = None
    vus_roc: float | None = None
    anomaly_rate: float | None = None
    event_auc_pr: tuple[float, ...] = ()
    kind_auc_pr: dict[str, float] = field(default_factory=dict)
    alarms: tuple[Alarms, ...] = ()
    n_scored: int | None = None
    n_unscored: int | None = None
    delay: int | None = None
    fit_s: float | None = None
    fit_threads: int | None = None
    infer_s: float | None = None
    infer_spread: float | None = None
    timed_s: float | None = None
    wps: float | None = None
    e2e_wps: float | None = None
    latency_p50_us: float | None = None
    latency_p99_us: float | None = None
    latency_max_us: float | None = None
    latency_calls: int | None = None
    noisy: bool | None = None
    parameters: int | None = None
    model_bytes: int | None = None
    memory_bytes: int | None = None
    cpu_ratio: float | None = None
    changes: str = "[]"
    fit_key: str = ""
    fitted: str | None = None
    blobs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AuditEvent:
    """`logged_at` is in UTC. Events about a dataset as a whole have no `run_id`."""

    dataset: str
    run_id: str | None
    event: str
    detail: str
    logged_at: datetime = field(default_factory=lambda: datetime.now(UTC).replace(tzinfo=None))
