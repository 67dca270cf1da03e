"""The names that the app's fields have, where the engine's messages speak of flags."""

import re

from engine.selection.form import OPTIONS

_IN_THE_BAR = ("dataset", "host", "tau", "threads", "mode", "ecu")
LIMITS = [option for key, option in OPTIONS.items() if key not in _IN_THE_BAR]
READING = {
    "fit": ("Recordings", ""),
    "inject": ("Faults", ""),
    "name": ("Name", "as the file"),
    "dbc": ("DBC", "for a bus log"),
    "label": ("Label column", "found by name"),
    "labels": ("Fault times", "start, end table"),
    "healthy": ("Healthy label", "such as 0 or OK"),
    "train": ("Train on", "a part of this"),
    "time": ("Time column", "found by name"),
    "time_unit": ("Time unit", "ms, s, min, …"),
    "rate": ("Rate, Hz", "fastest signal"),
    "signals": ("Only signals", "all; or WS_*,RPM"),
    "exclude": ("Leave out", "none"),
    "unit": ("Units", "Speed=km/h"),
    "split": ("Training share", "0.5"),
    "split_seed": ("Fleet seed", "0"),
    "inject_seed": ("Fault seed", "0"),
    "skip_bad": ("Bad files", ""),
}
"""By keyword, the title and a hint."""
CHOICES = {
    "fit": {"per-entity": "each on its own", "fleet": "a fleet", "pooled": "pooled"},
    "inject": {"": "from its labels", "yes": "inject them"},
    "skip_bad": {"": "stop at them", "yes": "skip them"},
}
_TITLES = {key: option.title for key, option in OPTIONS.items()} | {
    key: title for key, (title, _) in READING.items()
}
_TITLES |= {
    "budget": "Time",
    "trials": "Trials",
    "seed": "Seed",
    "prefix": "C prefix",
    "out": "path",
    "c": "C",
}
_FLAG = re.compile(rf"(?<![^\s(])--([a-z][a-z-]*)(?![\w=-])(?: ({'|'.join(CHOICES['fit'])})\b)?")


def in_fields(message: object) -> str:
    """Commands, which stand between backticks, keep their flags."""

    def field(flag: re.Match[str]) -> str:
        key = flag[1].replace("-", "_")
        choice = CHOICES.get(key, {}).get(flag[2] or "yes")
        return f"“{_TITLES[key]}{f': {choice}' if choice else ''}”" if key in _TITLES else flag[0]

    pieces = str(message).split("`")
    return "`".join(piece if at % 2 else _FLAG.sub(field, piece) for at, piece in enumerate(pieces))
