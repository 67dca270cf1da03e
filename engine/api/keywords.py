"""Keywords in Python for what are flags on the command line: in what is given, and in error messages."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypedDict, Unpack

from engine.data.options import ReadKeywords, flag_of
from engine.ladder.request import CellChoice
from engine.ladder.tiers import SCALE, Tier
from engine.selection.form import OPTIONS
from store.errors import UserError

type Several[Item: (str, int, float)] = Item | Iterable[Item] | None


class CellKeywords(TypedDict, total=False):
    """Each is a value or a list of them. `set` maps `DETECTOR.PARAMETER` to the same."""

    detectors: Several[str]
    tiers: Several[str]
    scales: Several[float]
    threads: Several[int]
    runtimes: Several[str]
    seeds: Several[int]
    entities: Several[str]
    set: Mapping[str, object] | Several[str]


class RunKeywords(CellKeywords, ReadKeywords, total=False):
    name: str | None
    dataset: Several[str]
    timeout: float | None
    retry_failed: bool | None
    retime: bool | None
    scheduler: str | None
    targets: Several[str]


_KEYWORDS = {*RunKeywords.__annotations__, *OPTIONS, "db", "out", "run_missing", "entity", "limit", "prefix"}
_KEYWORDS |= {"budget", "trials", "seed"}
_KINDS: dict[type, tuple[type, str]] = {
    int: (Integral, "whole numbers"),
    float: (Real, "numbers"),
    str: (str, "names"),
}
_FLAG = re.compile(r"(?<![^\s(])--([a-z][a-z-]*[a-z])(?![\w-])( (?:fleet|pooled)\b)?")


def naming_keywords[**Arguments, Result](call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Its errors read `max_false_alarms=` where their `message`, for the command line, has the flag."""

    def keyword(flag: re.Match[str]) -> str:
        name, value = flag[1].replace("-", "_"), f'"{flag[2].strip()}"' if flag[2] else ""
        return f"{name}={value}" if name in _KEYWORDS else flag[0]

    @functools.wraps(call)
    def reworded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return call(*arguments, **keywords)
        except UserError as error:
            error.in_python = _FLAG.sub(keyword, error.message)
            raise

    return reworded


def cell_choice(**keywords: Unpack[CellKeywords]) -> CellChoice:
    given: Mapping[str, Any] = keywords
    settings = given.get("set")
    if isinstance(settings, Mapping):
        settings = [f"{name}={value}" for name, values in settings.items() for value in _values(values)]
    tiers = listed("tiers", given.get("tiers"), str)
    if unknown := next((tier for tier in tiers if tier not in SCALE), None):
        raise UserError(f"--tiers has no tier {unknown!r}.", f"Give any of {', '.join(SCALE)}.")
    return CellChoice(
        listed("detectors", given.get("detectors"), str),
        tuple(map(Tier, tiers)),
        listed("scales", given.get("scales"), float),
        listed("threads", given.get("threads"), int),
        listed("runtimes", given.get("runtimes"), str),
        listed("seeds", given.get("seeds"), int),
        listed("entities", given.get("entities"), str),
        listed("set", settings, str),
    )


def listed[Item: (str, int, float)](keyword: str, value: object, kind: type[Item]) -> tuple[Item, ...]:
    values, wanted = [] if value is None else _values(value), _KINDS[kind][0]
    if value is not None and not values:
        raise UserError(f"{flag_of(keyword)} is empty.", "Give it a list, or leave it out.")
    for item in values:
        if isinstance(item, bool) or not isinstance(item, wanted):
            raise UserError(f"{flag_of(keyword)} cannot hold {repr(item)[:60]}.", f"Give {_KINDS[kind][1]}.")
    return tuple(map(kind, values))


def _values(value: object) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
