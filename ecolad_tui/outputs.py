"""What leaves the app: an export, a check of a model on other drives, and the report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from textual.widget import Widget

from ecolad_tui import calls
from ecolad_tui.background import CALLS
from ecolad_tui.dialogs.basic import Reader
from ecolad_tui.dialogs.files import FilePicker
from ecolad_tui.dialogs.form import Form, FormField, Typed
from ecolad_tui.dialogs.saving import PathPrompt, typed_path
from ecolad_tui.fields import in_fields
from ecolad_tui.state import AppState
from ecolad_tui.theme import plain
from engine.api.calls import AnyCall, Check, Export, Report
from engine.display import wording
from engine.display.answer import Answer
from engine.ladder.cells import Config
from store.errors import UserError
from store.snapshot import RunSummary

_LANGUAGES = {"c": "C for a microcontroller, and Python", "": "Python only"}


def export(widget: Widget, state: AppState, run: RunSummary) -> None:
    question, label = state.answer.question, state.answer.matrix.label_of(Config.of(run))

    def check(typed: Typed) -> None:
        if not typed["path"]:
            raise UserError("Give a folder.")
        if typed["language"] and not typed["prefix"]:
            raise UserError("--prefix is empty.")

    def chosen(typed: Typed | None) -> None:
        if typed:
            folder, target = str(typed_path(typed["path"])), question.target.name if question.target else None
            in_c = (typed["prefix"], target) if typed["language"] else (None, None)
            call = Export(run.run_id, folder, question.alarm_setting, *in_c)
            _make(
                widget,
                state,
                call,
                "Exporting…",
                "Exported",
                lambda manifest: wording.exported(manifest, folder),
            )

    fields = [
        FormField(
            "path", "Folder", f"{run.detector.replace(':', '-')}-{run.run_id[:8]}", "a new or empty one"
        ),
        FormField("language", "As", "c" if question.target else "", choices=_LANGUAGES),
        FormField(
            "prefix",
            "C prefix",
            "monitor",
            "of its files and names, so that several monitors can share a firmware",
        ),
    ]
    lead = f"The measured model of {label} for {run.entity}, with its threshold, debounce and test vectors."
    lead += _caution(state.answer, Config.of(run))
    widget.app.push_screen(Form("Export for the ECU", fields, "Write", check, lead), chosen)


def _caution(answer: Answer, config: Config) -> str:
    own = next((each for each in answer.configs if each.config == config), None)
    if own and not own.accepted:
        return f"\n\nIt is rejected for this question: {own.reason}."
    best = answer.recommendation
    return f"\n\nThe recommendation is another one: {best.label}." if best and own is not best else ""


def check_on_other_drives(widget: Widget, state: AppState, run: RunSummary) -> None:
    label = state.answer.matrix.label_of(Config.of(run))

    def picked(path: Path | None) -> None:
        if path:
            call = Check(run.run_id, state.answer.question.alarm_setting, str(path))
            _make(widget, state, call, f"Scoring {path.name}…", f"{label} on {path.name}", str)

    widget.app.push_screen(FilePicker(f"Check {label} on other drives", Path.cwd(), folders=True), picked)


def report(widget: Widget, state: AppState) -> None:
    def chosen(path: Path | None) -> None:
        if path:
            call = Report(state.exact_form, str(path))
            _make(
                widget, state, call, "Writing the report…", "Report", "Wrote {}. Open it in a browser.".format
            )

    explanation = "One page to sign, and then all the evidence for this answer, as HTML to:"
    widget.app.push_screen(PathPrompt("Write the report", explanation, "report.html"), chosen)


def _make(
    widget: Widget, state: AppState, call: AnyCall, doing: str, title: str, said: Callable[[Any], str]
) -> None:
    widget.notify(plain(doing).plain, markup=False, timeout=3)
    CALLS.submit(
        widget,
        lambda: in_fields(said(calls.make(state.file.path, call))),
        lambda words: widget.app.push_screen(Reader(title, plain(words))),
    )
