from pathlib import Path

import msgspec
import pytest

from engine.data.options import read_options, source_of
from engine.data.source import DEMO, Fit, ReadOptions, Source
from store.errors import UserError


def test_keywords_take_python_values():
    options = read_options(
        dbc=[Path("a.dbc"), "b.dbc,c.dbc"],
        signals="WS_*, Temp (1, front)",
        exclude=("a", "b"),
        unit={"Speed": "km/h"},
        healthy=0,
        fit="pooled",
        rate=10,
        train=None,
    )
    assert options == ReadOptions(
        dbc=tuple(str(Path(name).absolute()) for name in ("a.dbc", "b.dbc", "c.dbc")),
        signals=("WS_*", "Temp (1, front)"),
        exclude=("a", "b"),
        unit=("Speed=km/h",),
        healthy=("0",),
        fit=Fit.POOLED,
        rate=10.0,
    )
    assert source_of("demo", options).path == DEMO != source_of(Path("demo"), options).path


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lable": "x"}, "Did you mean label"),
        ({"train": "a", "split": 0.5}, "--split is not allowed with --train"),
        ({"label": "a", "inject": True}, "--inject is not allowed with --label"),
        ({"split": "half"}, "--split cannot be 'half'"),
        ({"split": 1}, "not between 0 and 1"),
        ({"inject": "no"}, "True or False"),
        ({"inject_seed": 1}, "without --inject"),
        ({"fit": "all"}, "per-entity or pooled"),
        ({"unit": "Speed"}, "SIGNAL=UNIT"),
        ({"time_unit": "ticks"}, "no unit of time"),
        ({"signals": [1]}, "--signals cannot be 1"),
    ],
)
def test_bad_keywords_are_named(keywords, message):
    with pytest.raises(UserError, match=message):
        read_options(**keywords)


def test_a_source_stored_without_the_newer_options_decodes():
    stored = '{"path": "/a", "options": {"rate": 2.0, "inject": true, "fit": "pooled"}}'
    assert msgspec.json.decode(stored, type=Source).options.given == {
        "rate": 2.0,
        "inject": True,
        "fit": "pooled",
    }
