"""What a column's heading says: its name, its unit, and the words in it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache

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
_SYMBOLS = str.maketrans({"°": "deg", "º": "deg", "℃": "degc", "℉": "degf", "%": "percent", "‰": "permille"})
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


def clock_stem(signal: Signal) -> str:
    """The words of a heading that can only mean a clock, or nothing: `Lap time` is a signal."""
    found = [word for word in words(signal.name) if not word.isdigit()]
    counts_time = signal.unit.lower() in SECONDS_PER or any(word in SECONDS_PER for word in found)
    others = [word for word in found if not _CLOCK_WORD.fullmatch(word)]
    named = len(others) < len(found) or (counts_time and {"t", "ts", "offset"}.intersection(found))
    return " ".join(found) if named and all(map(_CLOCK_QUALIFIER.fullmatch, others)) else ""


def may_be_a_clock(signal: Signal) -> bool:
    """A heading such as `t` or `ECU time`, which is a clock only if its values rise like one."""
    short = signal.name.lower() in ("t", "ts", "ms", "sec", "secs")
    hinted = short or {"time", "timestamp"}.intersection(words(signal.name))
    return bool(hinted) and signal.unit.lower() in ("", *SECONDS_PER)


class _Patterns:
    """Made ready once, since a model's or the app's list of them may be as long as a file's signals."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self.names, self.with_units = set(map(str.casefold, patterns)), set(map(split_unit, patterns))
        self.quoted = {each[1:-1] for each in patterns if each[:1] == each[-1:] == '"'}
        # Only `*` and `?` are special: square brackets are common in names.
        wild = (each for each in self.names if ("*" in each or "?" in each) and not each.startswith('"'))
        globs = [translate(each.replace("[", "[[]")) for each in wild]
        self.glob = re.compile("|".join(globs) or "(?!)")


_patterns = lru_cache(maxsize=256)(_Patterns)


def _spellings(signal: Signal) -> list[str]:
    name = signal.name.casefold()
    return [name, name.partition(".")[2]] if "." in name else [name]


def is_named(signal: Signal, *texts: str) -> bool:
    """Whether a text is the signal's name: exactly if it is in double quotes.

    Otherwise it may be in any case, and with or without the unit or the CAN message.
    """
    known = _patterns(texts)
    exactly = signal.name in known.quoted or signal in known.with_units
    return exactly or not known.names.isdisjoint(_spellings(signal))


def matches(signal: Signal, *patterns: str) -> bool:
    return is_named(signal, *patterns) or any(map(_patterns(patterns).glob.match, _spellings(signal)))


def exactly(name: str) -> str:
    """A pattern for this signal alone. A comma would part the list that it stands in."""
    return re.sub("[,*]", "?", name) if "," in name else f'"{name}"'


def unwanted(signal: Signal, options: ReadOptions) -> str:
    """The flag that leaves the signal out, if one does."""
    if matches(signal, *options.exclude):
        return "--exclude"
    return "not in --signals" if options.signals and not matches(signal, *options.signals) else ""


def mended(text: str) -> str:
    """`Â°C`, which was once decoded wrongly and saved again, gives `°C`."""
    if text.isascii():
        return text
    import ftfy

    return ftfy.fix_encoding(text)


@lru_cache
def same_unit(first: str, second: str) -> bool:
    first, second = mended(first), mended(second)
    for lossy, other in ((first, second), (second, first)):
        # An encoding that lacks a character leaves a mark in its place.
        if re.fullmatch(re.sub(r"(\\\?|\ufffd)+", r"[^ -~]+", re.escape(lossy)), other):
            return True
    spellings = {"kph": "kmh", "1min": "rpm", "umin": "rpm", "degc": "c", "degf": "f"}
    spellings |= dict.fromkeys(("degree", "degrees", "grad"), "deg") | {"pct": "percent"}
    plain = [
        "".join(words(unicodedata.normalize("NFKC", unit.translate(_SYMBOLS)).lower()))
        for unit in (first, second)
    ]
    return not first or not second or spellings.get(plain[0], plain[0]) == spellings.get(plain[1], plain[1])


def time_unit(signal: Signal) -> float | None:
    """Seconds per unit, where the heading names one, as in `Time [ms]` or `time_ms`."""
    candidates = (signal.unit.lower(), *reversed(words(signal.name)))
    return next((SECONDS_PER[word] for word in candidates if word in SECONDS_PER and word != "day"), None)
