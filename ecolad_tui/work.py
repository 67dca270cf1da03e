"""The ways to start work from the app. Each says what it will do before it does it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ecolad_tui import calls
from ecolad_tui.background import CALLS
from ecolad_tui.dialogs.add_dataset import AddDataset, Addition
from ecolad_tui.dialogs.basic import Confirm, Reader
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.dialogs.saving import PathPrompt
from ecolad_tui.state import AppState
from ecolad_tui.theme import lines, plain
from ecolad_tui.widgets.progress import RunProgress
from engine import text
from engine.api.calls import Export, Perform, RunMissing
from engine.data.changes import SourceChanged
from engine.data.source import DEMO, Source
from engine.display import wording
from engine.ladder.cells import Cell, Config
from engine.ladder.request import CellChoice, Request
from engine.results.commands import command_for_missing
from engine.selection.missing import MissingRuns, estimates_s
from store.records import Status
from store.snapshot import RunSummary


@dataclass(frozen=True)
class Work:
    """`detectors` are those that a new dataset is evaluated with, and `turn_to` is given its name."""

    db: Path
    progress: RunProgress
    detectors: tuple[str, ...]
    turn_to: Callable[[str], None]

    def demo(self) -> None:
        self._evaluate(Addition(Source(DEMO), DEMO))

    def add_recording(self, existing: list[str]) -> None:
        def picked(path: Path | None) -> None:
            if path:
                self.progress.app.push_screen(AddDataset(self.db, path, existing), self._evaluate)

        if not self.progress.refuse_if_active():
            self.progress.app.push_screen(FilePicker("Add a recording", Path.cwd(), folders=True), picked)

    def _evaluate(self, addition: Addition | None) -> None:
        if addition and not self.progress.refuse_if_active():
            request = Request((addition.source,), addition.name, choice=CellChoice(self.detectors))
            self.progress.start(self.db, Perform(request))
            self.turn_to(addition.name)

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

    def export(self, state: AppState, run: RunSummary) -> None:
        app, setting = self.progress.app, state.answer.question.alarm_setting

        def chosen(folder: Path | None) -> None:
            if folder:
                CALLS.submit(
                    self.progress,
                    lambda: wording.exported(
                        calls.make(self.db, Export(run.run_id, str(folder), setting)), str(folder)
                    ),
                    lambda said: app.push_screen(Reader("Exported", plain(said))),
                )

        what = f"The measured model of {Config.of(run).label} for {run.entity}"
        explanation = f"{what}, with its threshold, debounce, manifest and test vectors, to the folder:"
        suggestion = f"{run.detector.replace(':', '-')}-{run.run_id[:8]}"
        app.push_screen(PathPrompt("Export for the ECU", explanation, suggestion), chosen)
