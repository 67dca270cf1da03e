"""Labels from a column of the recording."""

import re

import numpy as np

from engine.data.model import Signal
from engine.data.names import is_named, matches, words
from engine.data.samples import Channel, Samples
from engine.data.source import ReadOptions
from store.errors import UserError

LABEL_WORDS = {
    **dict.fromkeys(
        ("anomaly", "anomalous", "abnormal", "attack", "fault", "faulty", "failure", "nok", "x", "y", "t"),
        1.0,
    ),
    **dict.fromkeys(("normal", "ok", "healthy", "good", "benign", "n", "f"), 0.0),
}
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


def _as_flags(samples: Samples, channel: Channel) -> Channel:
    name, levels = channel.signal.name, np.unique(channel.present)
    if (levels < 0).any() or (levels % 1).any() or (0 not in levels and levels.tolist() != [1]):
        shown = ", ".join(f"{level:g}" for level in levels[:5])
        raise UserError(
            f"{samples.path}: column '{name}' holds {shown}, so it is unclear which rows are faults.",
            f"Write 1 for a fault and 0 otherwise, or add --exclude '{name}'.",
        )
    samples.notes.append(
        f"Labels come from column '{name}'{': every value but 0 is a fault' if levels[-1] > 1 else ''}."
    )
    # Where only faults are marked, an empty cell is healthy. Otherwise it holds the last label.
    values = channel.values if 0 in levels else np.nan_to_num(channel.values)
    return Channel(channel.signal, np.minimum(values, 1), channel.times)


def take_labels(samples: Samples, options: ReadOptions, wanted: bool) -> Channel | None:
    """Takes all label columns out of the channels, and if one is wanted, returns it as 0 and 1."""
    named = options.label

    def counts(signal: Signal) -> bool:
        if named is not None:
            return is_named(signal, named)
        return is_label(signal, None) and not any(matches(signal, pattern) for pattern in options.exclude)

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
    return _as_flags(samples, found[0]) if found else None
