"""The ways to start work from the app. Each says what it will do before it does it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ecolad_tui.background import warn
from ecolad_tui.dialogs.add_dataset import AddDataset, Addition
from ecolad_tui.dialogs.basic import Confirm, Reader
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.dialogs.form import Form, FormField, Typed
from ecolad_tui.state import AppState
from ecolad_tui.theme import lines, plain
from ecolad_tui.widgets.progress import RunProgress
from engine import text
from engine.api.calls import Perform, RunMissing, Search
from engine.data.changes import SourceChanged
from engine.data.source import DEMO, Source
from engine.ladder.cells import Cell, Config
from engine.ladder.request import Request
from engine.mcu import toolchain
from engine.results.commands import command_for_missing
from engine.search.options import SearchOptions
from engine.selection.form import QuestionForm
from engine.selection.missing import MissingRuns, estimates_s
from engine.selection.quantities import parse_period
from store.errors import UserError
from store.records import Status


@dataclass(frozen=True)
class Work:
    """`detectors` are those that a new dataset is evaluated with, and `ask` changes the question to it."""

    db: Path
    progress: RunProgress
    detectors: tuple[str, ...]
    ask: Callable[[QuestionForm], None]

    def demo(self, ecu: str) -> None:
        self._evaluate(Addition(Source(DEMO), DEMO, self.detectors, ecu or _usual_ecu()))

    def add_recording(self, existing: list[str], ecu: str) -> None:
        def picked(path: Path | None) -> None:
            if path:
                dialog = AddDataset(self.db, path, existing, self.detectors, ecu or _usual_ecu())
                self.progress.app.push_screen(dialog, self._evaluate)

        if not self.progress.refuse_if_active():
            self.progress.app.push_screen(FilePicker("Add a recording", Path.cwd(), folders=True), picked)

    def _evaluate(self, addition: Addition | None) -> None:
        try:
            if addition and not self.progress.refuse_if_active():
                self.progress.start(self.db, Perform(addition.request))
                self.ask(
                    {"dataset": addition.name, "host": "", "ecu": addition.ecu}
                    | ({"threads": ""} if addition.ecu else {})
                )
        except UserError as error:
            warn(self.progress, error)

    def run_missing(self, state: AppState, missing: Sequence[MissingRuns]) -> None:
        answer, app = state.answer, self.progress.app
        question, runs = answer.question, text.count(sum(len(each.entities) for each in missing), "run")
        form = {"dataset": question.dataset, "host": question.host, "threads": str(question.threads)}
        form |= {key: state.form[key] for key in ("ecu", "max_flash") if state.form.get(key)}
        changed = isinstance(answer.source_problem, SourceChanged) and answer.source_problem.problem
        if not (missing or changed):
            app.notify("Nothing is missing for this question.")
        elif not answer.here:
            command = command_for_missing(question, str(self.db))
            why = (
                f"The runs must be timed on {question.host}, and this host is of another kind. "
                "Run this there:\n"
            )
            app.push_screen(Reader("Run elsewhere", lines(plain(why), plain(command, "bold")), command))
        elif changed:
            asked = (
                f"{changed}\n\nThe runs on what has changed, and any others that are missing, will be made."
            )
            self._confirm("Read it again?", asked, RunMissing(form))
        else:
            detectors = ", ".join(dict.fromkeys(each.config.detector for each in missing))
            seconds = text.roughly(sum(estimates_s(answer.matrix, missing)))
            asked = f"{runs} of {detectors} on {question.dataset}.\n\nEstimated time: about {seconds}."
            self._confirm("Run what is missing?", asked, RunMissing(form, [each.config for each in missing]))

    def retry(self, state: AppState) -> None:
        answer, failed = state.answer, state.runs(status=Status.FAILED)
        if not failed:
            self.progress.notify("No run has failed.")
        elif not answer.here:
            self.progress.notify(
                "These runs belong to another kind of host. Use `engine run --retry-failed` there."
            )
        else:
            dataset, missing = (
                answer.question.dataset,
                [MissingRuns(Config.of(run), (run.entity,)) for run in failed],
            )
            seconds = text.roughly(sum(estimates_s(answer.matrix, missing)))
            request = Request(cells=tuple(Cell.of(dataset, run) for run in failed), retry=True)
            self._confirm(
                "Try again?",
                f"{text.count(len(failed), 'failed run')} on {dataset}, in about {seconds}.",
                Perform(request),
            )

    def _confirm(self, title: str, question: str, call: Perform | RunMissing) -> None:
        if not self.progress.refuse_if_active():
            confirm = Confirm(title, question, "Run")
            self.progress.app.push_screen(
                confirm, lambda sure: self.progress.start(self.db, call) if sure else None
            )

    def search(self, state: AppState) -> None:
        def start(typed: Typed | None) -> None:
            if typed:
                self.progress.start(self.db, Search(state.exact_form, _search_options(typed)))

        lead = (
            f"Looks beyond the ladder for the best monitor for {state.answer.question.describe()}. Only the "
            "finalists meet the test part; they then join the list."
        )
        fields = [
            FormField(
                "budget",
                "Time",
                "5min",
                "such as 90s or 1h; the same search with more time goes on from there",
            ),
            FormField("seed", "Seed", "0", "another one makes another search"),
        ]
        if not self.progress.refuse_if_active():
            self.progress.app.push_screen(Form("Search", fields, "Search", _search_options, lead), start)


def _usual_ecu() -> str:
    return "s32k144" if toolchain.is_installed() else ""


def _search_options(typed: Typed) -> SearchOptions:
    parse_period(typed["budget"])
    if not (typed["seed"].isdecimal() and len(typed["seed"]) < 10):
        raise UserError(f"--seed must be a whole number, not {typed['seed']!r}.")
    return SearchOptions(typed["budget"], seed=int(typed["seed"]))
