"""Checks the reading flags, whether they come from the command line, the app or Python."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import TypedDict, Unpack

from engine.data.names import SECONDS_PER
from engine.data.source import DEMOS, Fit, ReadOptions, Source
from engine.text import did_you_mean
from store.errors import UserError

PathLike = str | os.PathLike[str]
_EXCLUSIVE = (("train", "split"), ("label", "labels", "inject"))


class ReadKeywords(TypedDict, total=False):
    """The reading flags. None is the same as leaving one out."""

    train: PathLike | None
    split: float | None
    label: str | None
    labels: PathLike | None
    healthy: str | float | Sequence[str | float] | None
    inject: bool | None
    inject_seed: int | None
    time: str | None
    time_unit: str | None
    dbc: PathLike | Sequence[PathLike] | None
    unit: Mapping[str, str] | str | Sequence[str] | None
    signals: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    rate: float | None
    fit: Fit | str | None
    skip_bad: bool | None
    split_seed: int | None


def flag_of(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def _wrong_type(flag: str, value: object, wanted: str) -> UserError:
    return UserError(f"{flag} cannot be {repr(value)[:60]}.", f"Give {wanted}.")


def _absolute(flag: str, path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise _wrong_type(flag, path, "a path")
    if not os.fspath(path):
        raise UserError("A path is empty.", "Name a file or a folder.")
    # Links are not resolved: a dataset is named by the name that was typed.
    return os.path.normpath(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111


def _text(flag: str, value: object) -> str | None:
    if value is not None and not isinstance(value, str):
        raise _wrong_type(flag, value, "a name")
    return value


def _number(flag: str, value: object) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real):
        raise _wrong_type(flag, value, "a number")
    return float(value)


def _switch(flag: str, value: object) -> bool:
    if value not in (None, True, False):
        raise _wrong_type(flag, value, "True or False")
    return bool(value)


def _listed(value: object) -> list[object]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _items(flag: str, value: object) -> tuple[str, ...]:
    """Comma-separated items. A comma within brackets belongs to a name, as in `Temp (bank 1, front)`."""
    texts = [_text(flag, text) or "" for text in _listed(value)]
    items = [item.strip() for text in texts for item in re.split(r",(?![^(\[]*[)\]])", text)]
    if texts and not any(items):
        raise UserError(f"{flag} is empty.", "Give it a comma-separated list, or leave it out.")
    return tuple(dict.fromkeys(filter(None, items)))


def _databases(value: object) -> tuple[str, ...]:
    """A file's own name may hold a comma."""
    paths = [
        path
        for given in _listed(value)
        for path in (
            _items("--dbc", given) if isinstance(given, str) and not Path(given).is_file() else [given]
        )
    ]
    return tuple(dict.fromkeys(_absolute("--dbc", path) for path in paths))


def _units(value: object) -> tuple[str, ...]:
    written = (
        [f"{name}={unit}" for name, unit in value.items()]
        if isinstance(value, Mapping)
        else _items("--unit", value)
    )
    units: dict[str, str] = {}
    for item in written:
        name, _, unit = map(str.strip, item.rpartition("="))
        if not name or not unit:
            raise UserError(f"--unit '{item}' is not SIGNAL=UNIT.", "Give it as in Speed=km/h.")
        if units.setdefault(name, unit) != unit:
            raise UserError(f"--unit gives '{name}' both {units[name]} and {unit}.", "Give one.")
    return tuple(f"{name}={unit}" for name, unit in units.items())


def _healthy(value: object) -> tuple[str, ...]:
    return _items("--healthy", [str(one) if isinstance(one, Real) else one for one in _listed(value)])


def _time_unit(value: object) -> str | None:
    unit = _text("--time-unit", value)
    if unit is not None and unit.lower() not in SECONDS_PER:
        raise UserError(f"--time-unit '{unit}' is no unit of time.", "Give ns, us, ms, s, min, h or d.")
    return unit and unit.lower()


def _fit(value: object) -> Fit:
    if value is not None and value not in list(Fit):
        raise _wrong_type("--fit", value, " or ".join(Fit))
    return Fit(str(value or Fit.PER_ENTITY))


def _seed(flag: str, value: object, applies: bool, needed: str) -> int:
    if value is None:
        return 0
    if not isinstance(value, Integral):
        raise _wrong_type(flag, value, "a whole number")
    if not applies:
        raise UserError(f"{flag} has no effect without {needed}.", f"Add {needed}, or drop the seed.")
    if int(value) < 0:
        raise UserError(f"{flag} {value} is negative.", "Give 0 or more.")
    return int(value)


def _check_names(keywords: Mapping[str, object]) -> None:
    known = list(ReadKeywords.__annotations__)
    for name in keywords:
        if name not in known:
            raise UserError(f"'{name}' is not a reading option.", did_you_mean(name, known))
    for group in _EXCLUSIVE:
        given = [name for name in group if keywords.get(name) is not None and keywords[name] is not False]
        if len(given) > 1:
            raise UserError(f"{flag_of(given[1])} is not allowed with {flag_of(given[0])}.", "Give only one.")


def read_options(**keywords: Unpack[ReadKeywords]) -> ReadOptions:
    _check_names(keywords)
    given = keywords.get
    split, rate = _number("--split", given("split")), _number("--rate", given("rate"))
    if split is not None and not 0 < split < 1:
        raise UserError(
            f"--split {split:g} is not between 0 and 1.", "Give the share that trains, such as 0.5."
        )
    if rate is not None and not 0 < rate < math.inf:
        raise UserError(f"--rate {rate:g} is not a positive number.", "Give rows per second, such as 100.")
    train, labels, inject = given("train"), given("labels"), _switch("--inject", given("inject"))
    return ReadOptions(
        train=None if train is None else _absolute("--train", train),
        split=split,
        label=_text("--label", given("label")),
        labels=None if labels is None else _absolute("--labels", labels),
        time=_text("--time", given("time")),
        signals=_items("--signals", given("signals")),
        exclude=_items("--exclude", given("exclude")),
        dbc=_databases(given("dbc")),
        rate=rate,
        inject=inject,
        inject_seed=_seed("--inject-seed", given("inject_seed"), inject, "--inject"),
        fit=_fit(given("fit")),
        time_unit=_time_unit(given("time_unit")),
        unit=_units(given("unit")),
        healthy=_healthy(given("healthy")),
        skip_bad=_switch("--skip-bad", given("skip_bad")),
        split_seed=_seed(
            "--split-seed", given("split_seed"), given("fit") == Fit.FLEET or bool(train), "--fit fleet"
        ),
    )


def source_of(data: PathLike, options: ReadOptions) -> Source:
    """`demo` is the synthetic vehicle; a file of that name is `./demo`."""
    return Source(str(data) if data in DEMOS else _absolute("The recording", data), options)
