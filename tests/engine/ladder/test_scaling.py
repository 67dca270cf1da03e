from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.detectors import registry
from engine.detectors.spec import Detector, Param, Role
from engine.ladder.scaling import baseline, final_params, scale_params, scale_value

ATTENTION = Detector(
    "attention", "", "",
    (Param("heads", 4, "", Role.HEADS), Param("width", 64, "", Role.WIDTH, multiple_of="heads")),
)  # fmt: skip
SCALES = [step / 200 for step in range(200, 0, -1)]


def scaled(detector, scale, rows=10**6, signals=38, **overrides):
    return {
        c.name: c
        for c in scale_params(detector, baseline(detector, overrides, signals), scale, rows, signals)
    }


@pytest.mark.parametrize(
    ("role", "value", "expected"),
    [
        (Role.WORK, 50, [38, 25, 12]),
        (Role.WIDTH, 64, [55, 45, 32]),
        (Role.HEADS, 4, [3, 3, 2]),
        (Role.DEPTH, 4, [4, 3, 3]),
        (Role.WINDOW, 100, [87, 71, 50]),
        (Role.WINDOW, 10, [9, 8, 8]),
        (Role.WORK, 1, [1, 1, 1]),
    ],
)
def test_each_role_scales_by_its_rule(role, value, expected):
    assert [scale_value(role, value, scale) for scale in (0.75, 0.5, 0.25)] == expected


def test_a_width_is_repaired_to_a_multiple_of_the_heads():
    width = scaled(ATTENTION, 0.75)["width"]
    assert (width.baseline, width.scaled, width.final) == (64, 55, 54)
    assert "multiple of heads" in width.reason


def test_repairs_for_the_data_and_the_limits_give_their_reasons():
    bins = scaled(registry.find("hbos"), 0.25, bins=3)["bins"]
    neighbours = scaled(registry.find("lof"), 1, rows=20)["neighbours"]
    window = scaled(registry.find("usad"), 0.5, window=5)["window"]
    assert [(change.scaled, change.final) for change in (bins, neighbours, window)] == [
        (1, 2),
        (50, 19),
        (8, 5),
    ]
    assert all(change.reason for change in (bins, neighbours, window))


@given(heads=st.integers(1, 16), more=st.integers(0, 200))
def test_a_divisible_width_never_grows_as_the_scale_falls(heads, more):
    ladder = [scaled(ATTENTION, scale, heads=heads, width=heads + more) for scale in SCALES]
    assert all(step["width"].final % step["heads"].final == 0 for step in ladder)
    assert all(above["width"].final >= below["width"].final for above, below in pairwise(ladder))


@pytest.mark.parametrize("name", registry.BUILT_IN)
@pytest.mark.parametrize(("rows", "signals"), [(30, 1), (10**5, 38)])
def test_nothing_grows_down_the_ladder_and_parameters_without_a_role_stay(name, rows, signals):
    detector = registry.find(name)
    ladder = [final_params(scale_params(detector, baseline(detector), s, rows, signals)) for s in SCALES]
    for param in detector.params:
        values = [step[param.name] for step in ladder]
        assert values == sorted(values, reverse=True)
        assert param.role or param.below or param.at_most or set(values) == {param.default}
