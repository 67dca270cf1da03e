"""Making runs: from keywords to a request, and from a request to what came of it."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any, cast

from engine import text
from engine.api.keywords import CellKeywords, RunKeywords, cell_choice, listed
from engine.data import load
from engine.data.model import Dataset
from engine.data.options import PathLike, ReadKeywords, read_options, source_of
from engine.data.source import LabelOrigin, ReadOptions
from engine.data.summary import DatasetSummary, summary_of
from engine.ladder.cells import Cell
from engine.ladder.request import DEFAULT_TIMEOUT_S, Request
from engine.runner import ingest
from engine.runner.progress import Progress
from engine.runner.session import Session, executor_for
from store import reader
from store.errors import UserError
from store.file import StoreFile

OnProgress = Callable[[Progress], object]


@dataclass(frozen=True, repr=False)
class RunReport:
    """`runs` are new. Of those `done_before`, some may have been `renewed`: timed or evaluated again.

    `disturbed` timings are still to be taken again. `labels` has the origin of each dataset's. `counted` are
    the new costs on targets, and those that `failed` count with the runs.
    """

    runs: int
    done_before: int
    renewed: int
    failed: int
    disturbed: int
    labels: dict[str, LabelOrigin]
    remarks: list[str]
    counted: int = 0

    def __repr__(self) -> str:
        counted = f", {text.count(self.counted, 'cost')} on targets counted" if self.counted else ""
        renewed = f" ({self.renewed:,} renewed)" if self.renewed else ""
        return (
            f"{text.count(self.runs, 'run')} finished, {self.done_before:,} done before{renewed}{counted}, "
            f"{self.failed:,} failed."
        )


@dataclass(frozen=True, repr=False)
class RunPlan:
    """What a run would do, and about how many `seconds` that would take."""

    runs: int
    done_before: int
    renewed: int
    seconds: float
    cells: list[Cell] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        renewed = f" and {self.renewed:,} to renew" if self.renewed else ""
        return (
            f"{text.count(self.runs, 'run')} to do{renewed}, about {text.roughly(self.seconds)}; "
            f"{self.done_before:,} done before."
        )


def request_of(data: Sequence[PathLike], keywords: RunKeywords) -> Request:
    given = {name: value for name, value in cast(dict[str, Any], keywords).items() if value is not None}
    for name in given.keys() - RunKeywords.__annotations__.keys():
        raise UserError(
            f"{name!r} is not an option of a run.", text.did_you_mean(name, RunKeywords.__annotations__)
        )

    def among(names: Collection[str]) -> Any:
        return {name: value for name, value in given.items() if name in names}

    options = read_options(**among(ReadKeywords.__annotations__))
    if not data and options.given:
        raise UserError(
            "The reading options need a file or folder to apply to.", "Name it as the data to run."
        )
    if not all(isinstance(each, str | os.PathLike) for each in data):
        raise UserError("A run takes files and folders.", "Give a frame or an array to `add` first.")
    (timeout,) = listed("timeout", given.get("timeout", DEFAULT_TIMEOUT_S), float)
    return Request(
        sources=tuple(source_of(each, options) for each in data),
        name=given.get("name"),
        datasets=listed("dataset", given.get("dataset"), str),
        choice=cell_choice(**among(CellKeywords.__annotations__)),
        retry=bool(given.get("retry_failed")),
        retime=bool(given.get("retime")),
        timeout_s=timeout,
        scheduler=given.get("scheduler"),
        targets=listed("targets", given.get("targets"), str),
    )


def planned(file: StoreFile, request: Request) -> RunPlan:
    with closing(executor_for(request)) as executor:
        return _plan_of(Session(file, request, executor))


def _plan_of(session: Session) -> RunPlan:
    plan, remarks = session.plan, [remark for each in session.datasets for remark in each.remarks]
    return RunPlan(
        plan.runs, plan.done, plan.renewed, session.left_s, [task.cell for task in plan.tasks], remarks
    )


def perform(file: StoreFile, request: Request, on_progress: OnProgress | None) -> RunReport:
    with closing(executor_for(request)) as executor:
        session, tell = Session(file, request, executor), on_progress or (lambda progress: None)
        plan = _plan_of(session)
        tell(Progress(0, len(plan.cells), 0, plan.seconds, message=repr(plan)))
        with closing(session.run()) as updates:
            for progress in updates:
                tell(progress)
    labels = {each.dataset.name: LabelOrigin(each.dataset.label_origin) for each in session.datasets}
    failed = session.failed + session.plan.failed + session.counts.failed
    return RunReport(
        plan.runs,
        plan.done_before,
        plan.renewed,
        failed,
        session.disturbed,
        labels,
        plan.remarks,
        session.counts.done,
    )


def read(data: object, name: str | None, options: ReadOptions) -> tuple[Dataset, DatasetSummary]:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise UserError("--name gives a dataset a name.", "Give it a word.")
    if isinstance(data, str | os.PathLike):
        found = load.load_with_reports(source_of(data, options))
    else:
        found = load.load_frame_with_reports(data, name or "frame", options)
    return found[0], replace(summary_of(*found), dataset=name or found[0].name)


def add(file: StoreFile, data: object, name: str | None, options: ReadOptions) -> DatasetSummary:
    file.check_writable()
    known, is_path = reader.catalogue(file), isinstance(data, str | os.PathLike)
    if not (is_path or name):
        raise UserError("A frame or an array has no name of its own.", "Give it a --name")
    # The files are identified first, so that a change to one while it is read shows later.
    identity = ingest.identify(source_of(cast(PathLike, data), options)) if is_path else ((), "")
    dataset, summary = read(data, name, options)
    commit(file, ingest.from_rows(known, dataset, name, *identity))
    return summary


def commit(file: StoreFile, dataset: ingest.ReadDataset) -> None:
    file.create()
    with file.blobs.leased():
        dataset.commit(file)
