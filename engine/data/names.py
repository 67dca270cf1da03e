"""What a column's heading says: its name, its unit, and the words in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from engine.data.model import Signal
from engine.data.source import ReadOptions

SECONDS_PER = {
    unit: seconds
    for seconds, units in (
        (1e-9, "ns nsec nanos nanoseconds"),
        (1e-6, "us µs μs usec micros microseconds"),
        (1e-3, "ms msec msecs millis millisec millisecond milliseconds"),
        (1.0, "s sec secs second seconds sek sekunden"),
        (60.0, "min mins minute minutes"),
        (3600.0, "h hr hour hours"),
        (86400.0, "d day days"),
    )
    for unit in units.split()
}
_UNIT = re.compile(
    r".*[/%°º²³^].*|-|[mkµμhM]?(?:m|g|V|A|W|Pa|Hz|N|Nm|Ah|Wh|l|L|J|bar|[oO]hm|Ω)"
    r"|(?i:[cfk]|deg ?[cf]?|degrees?"
    r"|rad|rpm|mph|kph|kmh|psi|mpg|hp|ps|ft|mi|miles|km|in|inhg|gal|ppm|db|lb|lbs|volts?|amps?|meters?|"
    rf"percent|none|bool|utc|hh:mm.*|{'|'.join(SECONDS_PER)})"
)
_BRACKETED = re.compile(r"(.*\S)\s*(?:\[([^\[\]]*)\]|\(([^()]*)\))")
_CLOCK_WORD = re.compile(
    "times?|(time)?stamps?|date(time)?|(milli)?seconds|millis|epoch|utc|elapsed"
    "|zeit(stempel|punkt)?|uhrzeit|datum|temps|heure|tiempo|fecha|hora"
)
_CLOCK_QUALIFIER = re.compile(
    "ts?|device|gps|log(ger)?|system|session|local|unix|abs(olute)?|rel(ative)?|offset|of|since|start|in"
    f"|sample|record(ing)?|tbox|pc|iso|{'|'.join(SECONDS_PER)}"
)


def words(name: str) -> list[str]:
    """`vehOdo_km2` gives veh, odo, km and 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text) or re.fullmatch(r"\[.*\]|\(.*\)", text))


def split_unit(heading: str) -> Signal:
    """`Speed [km/h]` and `Speed (km/h)` carry a unit; `Cell[3]` and `Temp (front)` do not."""
    if match := _BRACKETED.fullmatch(heading):
        name, square, round_ = match.groups()
        if square is not None and not square.isdigit():
            return Signal(name, square.strip())
        if round_ is not None and (not round_ or is_unit(round_.strip())):
            return Signal(name, round_.strip())
    return Signal(heading)


def distinct_signals(headings: Sequence[str], units: Sequence[str]) -> list[Signal]:
    """Names that would clash keep their bracket, and if they still do, are numbered."""
    split = [split_unit(heading) for heading in headings]
    clashes, taken, signals = Counter(signal.name for signal in split), set[str](), []
    for heading, signal, unit in zip(headings, split, units, strict=True):
        name = stem = signal.name if clashes[signal.name] == 1 else heading
        copy = 1
        while name in taken:
            name = f"{stem} #{(copy := copy + 1)}"
        taken.add(name)
        signals.append(Signal(name, unit or signal.unit))
    return signals


def clock_stem(heading: str) -> str:
    """The words of a heading that can only mean a clock, or nothing: `Lap time` is a signal."""
    signal = split_unit(heading)
    found = [word for word in words(signal.name) if not word.isdigit()]
    counts_time = signal.unit.lower() in SECONDS_PER or any(word in SECONDS_PER for word in found)
    others = [word for word in found if not _CLOCK_WORD.fullmatch(word)]
    named = len(others) < len(found) or (counts_time and {"t", "ts", "offset"}.intersection(found))
    return " ".join(found) if named and all(map(_CLOCK_QUALIFIER.fullmatch, others)) else ""


def is_named(signal: Signal, text: str) -> bool:
    """Whether the text is the signal's name, with or without its unit or its CAN message, in any case."""
    name, wanted = signal.name.casefold(), text.casefold()
    return wanted in (name, name.partition(".")[2]) or split_unit(text) == signal


def matches(signal: Signal, pattern: str) -> bool:
    """Only `*` and `?` are special: square brackets are common in names."""
    name, glob = signal.name.casefold(), pattern.casefold().replace("[", "[[]")
    return (
        is_named(signal, pattern)
        or fnmatchcase(name, glob)
        or ("." in name and fnmatchcase(name.partition(".")[2], glob))
    )


def unwanted(signal: Signal, options: ReadOptions) -> str:
    """The flag that leaves the signal out, if one does."""
    if any(matches(signal, pattern) for pattern in options.exclude):
        return "--exclude"
    if options.signals and not any(matches(signal, pattern) for pattern in options.signals):
        return "not in --signals"
    return ""


def mended(text: str) -> str:
    """`Â°C`, which was once decoded wrongly and saved again, gives `°C`."""
    if text.isascii():
        return text
    import ftfy

    return ftfy.fix_encoding(text)


def same_unit(first: str, second: str) -> bool:
    first, second = mended(first), mended(second)
    for lossy, other in ((first, second), (second, first)):
        # An encoding that lacks a character leaves a mark in its place.
        if re.fullmatch(re.sub(r"(\\\?|\ufffd)+", r"[^ -~]+", re.escape(lossy)), other):
            return True
    spellings = {"kph": "kmh", "1min": "rpm", "umin": "rpm", "degc": "c", "deg": "", "percent": ""}
    plain = ["".join(words(unicodedata.normalize("NFKC", unit).lower())) for unit in (first, second)]
    return not first or not second or spellings.get(plain[0], plain[0]) == spellings.get(plain[1], plain[1])


def time_unit(signal: Signal) -> float | None:
    """Seconds per unit, where the heading names one, as in `Time [ms]` or `time_ms`."""
    candidates = (signal.unit.lower(), *reversed(words(signal.name)))
    return next((SECONDS_PER[word] for word in candidates if word in SECONDS_PER and word != "day"), None)
