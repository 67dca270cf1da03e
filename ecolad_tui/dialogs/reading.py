"""How a recording is to be read: from the fields to a source, and a preview of what that gives."""

from collections.abc import Collection, Iterator
from os.path import relpath
from pathlib import Path
from typing import Any

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Button

from ecolad_tui.dialogs.form import FormField, Typed
from ecolad_tui.fields import CHOICES, READING, in_fields
from ecolad_tui.theme import MUTED, lines, plain
from engine import text
from engine.data.names import exactly
from engine.data.options import flag_of, read_options, source_of
from engine.data.source import LabelOrigin, Source
from engine.data.summary import DatasetSummary
from engine.selection.quantities import parse_number, parse_whole
from store.errors import UserError

_BROWSABLE = ("dbc", "labels", "train")


def dbc_for(path: Path, error: UserError) -> str:
    """The only DBC beside a log or in a folder, if that is what reading it lacked."""
    beside = list((path if path.is_dir() else path.parent).glob("*.[dD][bB][cC]"))
    return relpath(beside[0]) if len(beside) == 1 and "Add --dbc" in error.message else ""


def rows() -> Iterator[Widget]:
    for key, (title, hint) in READING.items():
        browse = [Button("…", compact=True, action=f"screen.browse('{key}')")] if key in _BROWSABLE else []
        yield FormField(key, title, choices=CHOICES.get(key), hint=hint).row(*browse)


def source_from(path: Path, typed: Typed, without: Collection[str] = ()) -> Source:
    given: Any = {key: typed[key] or None for key in READING if key != "name"}
    for key in ("rate", "split"):
        given[key] = given[key] and parse_number(given[key], flag_of(key), share=key == "split")
    for key in ("split_seed", "inject_seed"):
        given[key] = given[key] and parse_whole(given[key], flag_of(key))
    given |= {key: bool(given[key]) for key in ("inject", "skip_bad")}
    if without:
        given["exclude"] = [*filter(None, [given["exclude"]]), *map(exactly, sorted(without))]
    return source_of(path, read_options(**given))


def ranges(found: DatasetSummary) -> dict[str, str]:
    """Of each signal, over all entities."""
    spans: dict[str, tuple[float, float, str]] = {}
    for signal in (signal for entity in found.entities for signal in entity.signals):
        low, high, _ = spans.get(signal.name, (signal.min, signal.max, ""))
        spans[signal.name] = min(low, signal.min), max(high, signal.max), signal.unit
    return {name: f"{low:.4g} to {high:.4g} {unit}" for name, (low, high, unit) in spans.items()}


def preview(found: DatasetSummary) -> Content:
    entities, first = found.entities, found.entities[0]
    rows, faults = sum(entity.rows for entity in entities), sum(entity.events or 0 for entity in entities)
    size = f"{text.count(len(first.signals), 'signal')}, {text.count(rows, 'row')}"
    size += f" at {text.number(first.rate_hz)} Hz" if first.rate_hz else ""
    size += " to test on" if found.recordings else f", {len(entities)} recordings" * (len(entities) > 1)
    roles = ", ".join(f"{len(names)} {role}" for role, names in found.recordings.items())
    if found.label_origin is LabelOrigin.NONE:
        labels = plain("No labels, so only speed can be judged. Inject some to rank by quality.", "$warning")
    else:
        labels = plain(text.count(faults, f"{found.label_origin.adjective} fault"), "$success")
    of_first = f" of {first.name}" if len(entities) > 1 else ""
    return lines(
        plain(size, "bold"),
        *[plain(f"Recordings: {roles}")] * bool(roles),
        labels,
        plain(f"\nNotes{of_first}", "bold $primary"),
        *(plain(f"· {in_fields(note)}") for note in first.notes),
        plain(f"\nSignals{of_first}", "bold $primary"),
        *(plain(signal.name) + plain(f" {signal.unit}".rstrip(), MUTED) for signal in first.signals),
    )
