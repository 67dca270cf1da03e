"""The ways to start work from the app. Each says what it will do before it does it."""

from collections import defaultdict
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
from engine.selection.missing import MissingRuns, cells, estimates_s, request_for
from engine.selection.quantities import parse_period, parse_whole
from store.errors import UserError
from store.records import Status


@dataclass(frozen=True)
class Launcher:
    """`detectors` are those that a new dataset is evaluated with, and `ask` changes the question to it."""

    db: Path
    progress: RunProgress
    detectors: tuple[str, ...]
    ask: Callable[[QuestionForm], None]

    def demo(self, form: QuestionForm) -> None:
        self._evaluate(Addition(Source(DEMO), DEMO, self.detectors, _ecu_for(form)))

    def add_recording(self, existing: list[str], form: QuestionForm) -> None:
        def picked(path: Path | None) -> None:
            if path:
                dialog = AddDataset(self.db, path, existing, self.detectors, _ecu_for(form))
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
        uncounted = [each for each in answer.configs if each.failed_on_target]
        if not (failed or uncounted):
            self.progress.notify("No run has failed.")
        elif not answer.here:
            self.progress.notify(
                "These runs belong to another kind of host. Use `engine run --retry-failed` there."
            )
        else:
            dataset, entities = answer.question.dataset, defaultdict[Config, list[str]](list)
            for run in failed:
                entities[Config.of(run)].append(run.entity)
            missing = [MissingRuns(config, tuple(names)) for config, names in entities.items()]
            counts = [MissingRuns(each.config, tuple(each.runs), True) for each in uncounted]
            again = (*(Cell.of(dataset, run) for run in failed), *cells(answer.matrix, counts))
            what = [
                text.count(len(own), f"failed {noun}")
                for noun, own in (("run", failed), ("count", counts))
                if own
            ]
            seconds = text.roughly(sum(estimates_s(answer.matrix, missing + counts)))
            request = request_for(Request(cells=again, retry=True), answer.question)
            self._confirm(
                "Try again?", f"{' and '.join(what)} on {dataset}, in about {seconds}.", Perform(request)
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


def _ecu_for(form: QuestionForm) -> str:
    """The usual part, unless the user has chosen an ECU, this host or a thread budget."""
    chosen = "ecu" in form or form.get("threads") or not toolchain.is_installed()
    return form.get("ecu", "") if chosen else "s32k144"


def _search_options(typed: Typed) -> SearchOptions:
    parse_period(typed["budget"])
    return SearchOptions(typed["budget"], seed=parse_whole(typed["seed"], "--seed"))
