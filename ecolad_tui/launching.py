"""The ways to start work from the app. Each says what it will do before it does it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ecolad_tui import engine_command
from ecolad_tui.background import COMMANDS
from ecolad_tui.dialogs.add_dataset import AddDataset, Addition
from ecolad_tui.dialogs.asking import Confirm, Reader
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.dialogs.saving import PathPrompt
from ecolad_tui.look import lines, plain
from engine import text
from engine.data.source import DEMO, Source
from engine.ladder.cells import Cell, Config
from engine.ladder.request import Request
from engine.runner.launch import Order
from engine.selection import missing
from engine.selection.answer import Answer
from engine.text import roughly
from store.snapshot import RunSummary

if TYPE_CHECKING:
    from ecolad_tui.workbench import Workbench


def demo(bench: "Workbench") -> None:
    _evaluate(bench, Addition(Source(DEMO), DEMO))


def add_recording(bench: "Workbench") -> None:
    def picked(path: Path | None) -> None:
        if path:
            existing = bench.opened.results.datasets if bench.opened else []
            bench.app.push_screen(AddDataset(path, existing), lambda addition: _evaluate(bench, addition))

    if not bench.launcher.refuse_if_active():
        bench.app.push_screen(FilePicker("Add a recording", Path.cwd(), folders=True), picked)


def _evaluate(bench: "Workbench", addition: Addition | None) -> None:
    if addition and not bench.launcher.refuse_if_active():
        request = Request(detectors=bench.detectors)
        bench.launcher.start(Order(str(bench.db), (addition.source,), addition.name, request))
        bench.ask(replace(bench.asked, dataset=addition.name, host=""))


def missing_runs(bench: "Workbench", answer: Answer, gaps: Sequence[missing.Missing]) -> None:
    grid, budget = answer.grid, answer.question.threads
    runs = text.count(missing.count(gaps), "run")
    if not gaps:
        bench.notify("Nothing is missing for this question.")
    elif not missing.can_run_here(grid):
        command = missing.command_for_missing(grid, budget, str(bench.db))
        why = f"{runs} must be timed on {grid.host}, and this host is of another kind. Run this there:\n"
        bench.app.push_screen(Reader("Run elsewhere", lines(plain(why), plain(command, "bold")), command))
    else:
        detectors = ", ".join(dict.fromkeys(gap.config.detector for gap in gaps))
        seconds = roughly(missing.estimate_s(grid, gaps))
        question = f"{runs} of {detectors} on {grid.dataset.name}.\n\nEstimated time: about {seconds}."
        _confirm(bench, "Run what is missing?", question, missing.cells(grid, gaps), retry=False)


def retry(bench: "Workbench", answer: Answer, failed: Sequence[RunSummary]) -> None:
    grid = answer.grid
    if not failed:
        bench.notify("No run has failed.")
    elif not missing.can_run_here(grid):
        bench.notify("These runs belong to another kind of host. Use `engine run --retry-failed` there.")
    else:
        gaps = [missing.Missing(Config.of(run), (run.entity,)) for run in failed]
        seconds = roughly(missing.estimate_s(grid, gaps))
        question = f"{text.count(len(failed), 'failed run')} on {grid.dataset.name}, in about {seconds}."
        _confirm(
            bench, "Try again?", question, [Cell.of(grid.dataset.name, run) for run in failed], retry=True
        )


def _confirm(bench: "Workbench", title: str, question: str, cells: list[Cell], retry: bool) -> None:
    if not bench.launcher.refuse_if_active():
        order = Order(str(bench.db), cells=tuple(cells), retry=retry)
        confirm = Confirm(title, question, "Run")
        bench.app.push_screen(confirm, lambda sure: bench.launcher.start(order) if sure else None)


def export(bench: "Workbench", run: RunSummary) -> None:
    assert bench.situation
    flags = f"--db={bench.db}", f"--alarm-rate={bench.situation.answer.question.alarm_rate}"

    def chosen(folder: Path | None) -> None:
        if folder:
            COMMANDS.submit(
                bench,
                lambda: engine_command.run("export", run.run_id, f"--out={folder}", *flags),
                lambda said: bench.app.push_screen(Reader("Exported", plain(said.strip() or folder))),
            )

    what = f"The measured model of {Config.of(run).label}, fitted for {run.entity}"
    explanation = f"{what}, with its manifest, test vectors and scorer, to the folder:"
    suggestion = f"{run.detector.replace(':', '-')}-{run.run_id[:8]}"
    bench.app.push_screen(PathPrompt("Export for the ECU", explanation, suggestion), chosen)
