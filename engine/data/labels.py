"""Labels from a column of the recording."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Signal
from engine.data.names import is_named, matches, words
from engine.data.samples import Channel, Samples
from engine.data.source import ReadOptions
from engine.text import count
from store.errors import UserError

LABEL_WORDS = {
    **dict.fromkeys(
        ("anomaly", "anomalous", "abnormal", "attack", "fault", "faulty", "failure", "nok", "x", "y", "t"),
        1.0,
    ),
    **dict.fromkeys(("normal", "ok", "healthy", "good", "benign", "n", "f"), 0.0),
}
_OF_LABELS = {"changepoint", "changepoints", "label", "labels", "anomaly", "attack", "outlier"}
_KINDS = {"type", "class", "kind", "category", "number", "id"}
_LABEL_NAME = re.compile("labels?|anomal(y|ies?|ous)|(normal)?attack|faulty?|outlier|groundtruth")


def is_label(signal: Signal, named: str | None) -> bool:
    """Whether this is the `--label` column, or one whose name, such as `is_anomaly`, marks it as one."""
    if named is not None and is_named(signal, named):
        return True
    found = words(signal.name)
    core = [word for word in found if word not in ("is", "has", "flag", "label", "true")]
    return "." not in signal.name and (
        bool(_LABEL_NAME.fullmatch("".join(core))) or ("label" in found and not core)
    )


def describes_labels(signal: Signal) -> bool:
    """Whether the name, such as `changepoint` or `attack_type`, says that the column came with the labels."""
    found = set(words(signal.name))
    return "." not in signal.name and bool(
        found & _OF_LABELS or {"change", "point"} <= found or ("fault" in found and found & _KINDS)
    )


def is_healthy(label: str, healthy: Sequence[str]) -> bool:
    """`0` is the same label as `0.0`, and `Normal` as `normal`."""
    spellings = {re.sub(r"(?<=\d)[.,]0*$", "", text.casefold()) for text in healthy}
    return re.sub(r"(?<=\d)[.,]0*$", "", label.casefold()) in spellings


def _faults_by_name(samples: Samples, channel: Channel, healthy: Sequence[str]) -> NDArray[np.bool_]:
    levels = np.unique(channel.present)
    names = [channel.classes[int(level)] if channel.classes else str(level) for level in levels]
    faulty = [not is_healthy(name, healthy) for name in names]
    if not all(faulty):
        samples.used.add("healthy")
    samples.notes.append(
        f"Labels come from column '{channel.signal.name}': every value but {', '.join(healthy)} is a fault."
    )
    return np.isin(channel.values, levels[faulty])


def _faults_by_number(samples: Samples, channel: Channel) -> NDArray[np.bool_]:
    name, levels = channel.signal.name, np.unique(channel.present)
    has_healthy = 0 in levels or levels.tolist() == [1] or 2 * len(channel.present) < len(channel.values)
    if (levels < 0).any() or (levels % 1).any() or not has_healthy:
        shown = ", ".join(f"{level:g}" for level in levels[:5])
        raise UserError(
            f"{samples.path}: column '{name}' holds {shown}, so it is unclear which rows are faults.",
            f"Name the value that is no fault with --healthy, or add --exclude '{name}'.",
        )
    samples.notes.append(
        f"Labels come from column '{name}'{': every value but 0 is a fault' if levels[-1] > 1 else ''}."
    )
    return channel.values > 0


def _as_flags(samples: Samples, channel: Channel, healthy: Sequence[str]) -> Channel:
    """A blank label is healthy: holding the last one would stretch a fault to the next 0."""
    faults = _faults_by_name(samples, channel, healthy) if healthy else _faults_by_number(samples, channel)
    if blank := len(channel.values) - len(channel.present):
        samples.notes.append(f"The label is blank in {count(blank, 'row')}, which count as healthy.")
    return Channel(channel.signal, faults.astype(np.float32), channel.times)


def take_labels(samples: Samples, options: ReadOptions, wanted: bool) -> Channel | None:
    """Takes all label columns out of the channels, and if one is wanted, returns it as 0 and 1."""
    named = options.label

    def counts(signal: Signal) -> bool:
        if named is not None:
            return is_named(signal, named)
        return is_label(signal, None) and not matches(signal, *options.exclude)

    for name in [name for name in samples.unreadable if is_label(Signal(name), named)]:
        error = samples.unreadable.pop(name)
        if wanted and counts(Signal(name)):
            raise error
        samples.dropped[name] = "a label column"
    columns = [channel for channel in samples.channels if is_label(channel.signal, named)]
    samples.channels = [channel for channel in samples.channels if channel not in columns]
    found = [channel for channel in columns if wanted and counts(channel.signal) and len(channel.present)]
    if len(found) > 1:
        names = " and ".join(f"'{channel.signal.name}'" for channel in found)
        raise UserError(f"{samples.path} has several label columns: {names}.", "Choose one with --label.")
    for channel in columns:
        if channel not in found:
            samples.dropped[channel.signal.name] = "a label column" if len(channel.present) else "no values"
    return _as_flags(samples, found[0], options.healthy) if found else None
