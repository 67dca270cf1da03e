"""One store, and all that can be done with it. The command line and the app are clients of this class."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from engine.api.keywords import RunKeywords, Several, listed, naming_keywords
from engine.data.changes import SourceChanged
from engine.data.options import PathLike, ReadKeywords, read_options, source_of
from engine.data.summary import DatasetSummary
from engine.display.answer import Answer
from engine.display.views import LadderResult, SweepResult
from engine.ladder.cells import Cell, Config
from engine.ladder.request import Request
from engine.measure.alarm_log import AlarmLog
from engine.measure.budget import AlarmSetting
from engine.results.commands import command_for_cell, command_for_missing
from engine.results.latest import LatestResults
from engine.results.results import Results
from engine.results.runs import describe_run
from engine.search.options import SearchOptions
from engine.selection import missing
from engine.selection.candidate import Candidate
from engine.selection.coverage import sweep
from engine.selection.degradation import ladder
from engine.selection.form import QuestionForm, form_of
from engine.selection.quantities import parse_number, parse_tau
from engine.text import spreadsheet_safe
from store import dump, reader, writer
from store.errors import UserError
from store.file import StoreFile
from store.reader import AuditPage

if TYPE_CHECKING:
    import duckdb

    from engine.api.running import OnProgress, RunPlan, RunReport
    from engine.ship.scored import Events

DEFAULT_DB = "runs.duckdb"


class Study:
    """Keywords are the flags of the command of the same name, with underscores. Making one touches no file.

    Readers and runtimes load only when a call needs them, and fits run in processes of their own.
    `patience_s` is how long to wait for another program that has the store open.
    """

    def __init__(self, db: PathLike = DEFAULT_DB, patience_s: float = 5.0) -> None:
        self.file = StoreFile(Path(db), patience_s)
        self._latest = LatestResults(self.file)

    def __repr__(self) -> str:
        return f"Study({str(self.file.path)!r})"

    @staticmethod
    @naming_keywords
    def inspect(data: object, **reading: Unpack[ReadKeywords]) -> DatasetSummary:
        """What is read from a file, a folder, `demo`, a pandas or polars frame, or an array."""
        from engine.api import running

        return running.read(data, None, read_options(**reading))[1]

    @naming_keywords
    def add(self, data: object, name: str | None = None, **reading: Unpack[ReadKeywords]) -> DatasetSummary:
        """Reads the same into the store, for `run`. A frame or an array needs a `name`."""
        from engine.api import running

        return running.add(self.file, data, name, read_options(**reading))

    @naming_keywords
    def plan(self, *data: PathLike, **keywords: Unpack[RunKeywords]) -> "RunPlan":
        """What `run` would do. It writes nothing."""
        from engine.api import running

        return running.planned(self.file, running.request_of(data, keywords))

    @naming_keywords
    def run(
        self, *data: PathLike, progress: "OnProgress | None" = None, **keywords: Unpack[RunKeywords]
    ) -> "RunReport":
        """Evaluates these files or folders; or else the store's datasets, or one `dataset` of them."""
        from engine.api import running

        return self.perform(running.request_of(data, keywords), progress)

    def perform(self, request: Request, progress: "OnProgress | None" = None) -> "RunReport":
        """The same as `run`, for a request that is already made up."""
        from engine.api import running

        return running.perform(self.file, request, progress)

    def snapshot(self) -> Results:
        """The store as it is now, which answers any number of questions without reading it again."""
        return self._latest.get()

    @naming_keywords
    def select(
        self, run_missing: bool = False, progress: "OnProgress | None" = None, **question: object
    ) -> Answer:
        """Keywords are `dataset`, `tau`, `threads`, `ecu`, `max_false_alarms` and the other flags."""
        form = form_of(question)
        if run_missing:
            self.run_missing(form, progress=progress)
        return self.snapshot().answer(form)

    def run_missing(
        self, form: QuestionForm, only: Collection[Config] = (), progress: "OnProgress | None" = None
    ) -> "RunReport | None":
        """Makes the runs that a question lacks, after reading a changed source again.

        None if it lacks none.
        """
        from engine.api import running
        from engine.runner import ingest

        results = self.snapshot()
        answer = results.answer(form)
        if answer.here and isinstance(answer.source_problem, SourceChanged):
            running.commit(
                self.file, ingest.from_store(self.file, results.snapshot.catalogue, answer.question.dataset)
            )
            answer = self.snapshot().answer({**form, "host": answer.question.host})
        if not (lacking := [each for each in answer.missing_runs if each.config in only or not only]):
            return None
        if not answer.here:
            raise UserError(
                f"The missing runs belong on {answer.question.host}, and this is another kind of host.",
                f"Copy the store there and run `{command_for_missing(answer.question, str(self.file.path))}`",
            )
        request = Request(cells=tuple(missing.cells(answer.matrix, lacking)))
        return self.perform(missing.request_for(request, answer.question), progress)

    @naming_keywords
    def search(
        self, budget: float | str | None = None, trials: int | None = None, seed: int = 0,
        detectors: Several[str] = None, scheduler: str | None = None, progress: "OnProgress | None" = None,
        **question: object,
    ) -> Answer:  # fmt: skip
        """Looks for a question's best monitor, for a `budget` such as "5min". Finalists join the answer."""
        most, (seed,) = next(iter(listed("trials", trials, int)), None), listed("seed", seed, int) or (0,)
        time = None if budget is None else str(budget)
        options = SearchOptions(time, most, seed, listed("detectors", detectors, str), scheduler)
        return self.search_for(form_of(question), options, progress)

    def search_for(
        self, form: QuestionForm, options: SearchOptions, progress: "OnProgress | None" = None
    ) -> Answer:
        """The same as `search`, for a question and options that are already made up."""
        from engine.api import searching

        searching.search(
            self.file, self.snapshot().answer(form), options, progress or (lambda progress: None)
        )
        return self.snapshot().answer(form)

    @naming_keywords
    def ladder(self, dataset: str | None = None, host: str | None = None) -> LadderResult:
        """Quality and cost by detector and tier."""
        matrix = self.snapshot().matrix(dataset, host)
        return LadderResult(matrix, ladder(matrix))

    @naming_keywords
    def sweep(self, tau: float | str | Sequence[float | str] = (), **question: object) -> SweepResult:
        """Coverage and achievable AUC-PR at each `tau`; by default the usual one and powers of ten."""
        written = [str(each) for each in ([tau] if isinstance(tau, str | float | int) else tau)]
        answer = self.snapshot().answer(form_of({**question, "tau": next(iter(written), None)}))
        taus = sorted(set(map(parse_tau, written)))
        return SweepResult(answer.matrix, answer.question, sweep(answer.matrix, answer.question, taus))

    def results(self) -> "duckdb.DuckDBPyRelation":
        """A copy of the view `results`, with `.df()` for pandas, `.pl()` for polars, and SQL's verbs."""
        return dump.results(self.file)

    @naming_keywords
    def show(self, run: str, scores: bool = False) -> dict[str, Any]:
        """One run in full, by its id or the start of it. `scores` adds a number or None per test row."""
        found = reader.find_run(self.file, run)
        command = command_for_cell(found.dataset, Cell.of(found.run.dataset, found.run))
        return describe_run(self.file, found, scores) | {"command": command}

    @naming_keywords
    def audit(
        self, run: str | None = None, dataset: str | None = None, event: str | None = None,
        search: str | None = None, limit: int | None = None,
    ) -> AuditPage:  # fmt: skip
        """The newest events first."""
        if limit is not None and not 0 < limit < 2**62:
            raise UserError("--limit must be a whole number above 0.")
        if run and not reader.audit(self.file, run=run, limit=0).total:
            raise UserError(f"The store has no run {run!r}.", "`engine audit` lists run ids.")
        return reader.audit(self.file, run=run, dataset=dataset, event=event, search=search, limit=limit)

    @naming_keywords
    def alarms(self, answer: Answer, config: Candidate | None = None) -> AlarmLog:
        """Every fault and false alarm of the recommendation, or of another of the answer's `configs`."""
        chosen = _chosen(answer, config)
        return self.alarms_of(
            list(chosen.runs.values()), answer.question.alarm_setting, chosen.rough_suspects
        )

    def alarms_of(self, runs: Sequence[str], setting: AlarmSetting, rough_suspects: bool) -> AlarmLog:
        """The same for the runs of one configuration."""
        from engine.ship.alarms import alarm_log

        if not runs:
            raise UserError("This configuration has no good run, and so no alarms.")
        log = alarm_log(self.file.blobs, reader.find_runs(self.file, runs), setting)
        return replace(log, rough_suspects=rough_suspects)

    @naming_keywords
    def export(
        self, what: Answer | Candidate | str, out: PathLike, entity: str | None = None,
        max_false_alarms: float | None = None, alarm_rate: float | None = None, c: bool = False,
        prefix: str | None = None, targets: Several[str] = None,
    ) -> dict[str, Any]:  # fmt: skip
        """Writes an answer's recommendation, one of its `configs`, or a run to a folder; gives the manifest.

        It has the threshold of the answer's question. With a model per entity, `entity` says which.
        With `c`, or for an answer about a microcontroller, it has the monitor in C too, checked on the
        `targets`.
        """
        from engine.ship.c_export import CRequest
        from engine.ship.export import export

        budget, rate = (
            None if value is None else parse_number(str(value), flag, share=True)
            for flag, value in (("--max-false-alarms", max_false_alarms), ("--alarm-rate", alarm_rate))
        )
        setting = AlarmSetting.of(budget, rate)
        named = listed("targets", targets, str)
        if isinstance(what, Answer) and what.question.target:
            named = named or (what.question.target.name,)
        in_c = CRequest(prefix, named) if c or prefix is not None or named else None
        if not isinstance(what, str):
            candidate = _chosen(what, None) if isinstance(what, Answer) else what
            setting = candidate.alarm_setting if budget is None and rate is None else setting
            what = _run_of(candidate, entity)
        return export(self.file, what, Path(out).expanduser(), setting, in_c)

    @naming_keywords
    def report(self, out: PathLike, answer: Answer | None = None, **question: object) -> Path:
        """An `.html` page for an answer or a question; or the runs, as `.csv` or `.parquet`."""
        from engine.ship import report, report_file

        form, path = form_of(question), Path(out).expanduser().resolve()
        with report_file.draft_for(path, self.file) as draft:
            if draft.suffix in report_file.PAGES:
                answer = answer or self.snapshot().answer(form)
                draft.write_text(report.render(self.snapshot(), answer, self._log(answer)), encoding="utf-8")
                return path
            asked = {"dataset": answer.question.dataset} if answer else form
            dataset, host = asked.get("dataset"), asked.get("host")
            if dataset or host:
                dataset, whole_name = self.snapshot().resolve(dataset, host)
                host = host and whole_name
            if draft.suffix == ".csv":
                dump.write_csv(self.file, draft, dataset, host, spreadsheet_safe)
            else:
                dump.write_parquet(self.file, draft, dataset, host)
        return path

    def _log(self, answer: Answer) -> AlarmLog | str:
        try:
            return self.alarms(answer) if answer.recommendation else ""
        except UserError as error:
            return error.message

    @staticmethod
    @naming_keywords
    def score(model: PathLike, data: object, **reading: Unpack[ReadKeywords]) -> "Events":
        """The alarms of an exported folder on a file, a folder of them, a frame or an array."""
        from engine.ship import files
        from engine.ship.exported import open_export

        exported, options = open_export(Path(model).expanduser()), read_options(**reading)
        if isinstance(data, str | os.PathLike):
            return files.events_of(exported, files.score_files(exported, source_of(data, options)))
        return files.events_of(exported, [files.score_frame(exported, data, options)])

    @naming_keywords
    def forget(self, dataset: str) -> int:
        """Removes a dataset with its runs, models and rows; gives the number of runs. Its source stays."""
        with self.file.reading() as connection:
            names = reader.read_catalogue(connection).datasets
        if dataset not in names:
            raise UserError(
                f"There is no dataset {dataset!r}.", f"The store has: {', '.join(names) or 'none'}."
            )
        return writer.forget(self.file, dataset)


def _chosen(answer: Answer, config: Candidate | None) -> Candidate:
    if not (chosen := config or answer.recommendation):
        raise UserError(f"The answer recommends nothing: {answer.answer[0]}", "Give one of its `configs`.")
    return chosen


def _run_of(candidate: Candidate, entity: str | None) -> str:
    runs, models = candidate.runs, {each.train_blob for each in candidate.matrix.entities}
    if runs and entity is None and len(models) == 1:
        return next(iter(runs.values()))
    if entity not in runs:
        problem = f"has no good run on {entity!r}" if entity or not runs else "has a model for each entity"
        raise UserError(
            f"{candidate.config.label} {problem}.", f"Give --entity with one of: {', '.join(runs) or 'none'}."
        )
    return runs[str(entity)]
