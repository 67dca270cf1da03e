from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.data.inject import SHORT_FAULTS, FaultPlan, Kind, inject
from engine.data.model import Part, label_rows
from tests.engine.data.helpers import entity, refusal, rows, table


def healthy(lengths):
    time = np.arange(sum(lengths))
    table = np.column_stack([np.round(50 * np.sin(time / 20)), time * 0, time // 40 % 2, np.cos(time / 7)])
    return Part.join(np.split(table.astype(np.float32), np.cumsum(lengths)[:-1]))


@settings(max_examples=15)
@given(
    st.lists(st.integers(1, 3000), min_size=1, max_size=4).filter(lambda sizes: max(sizes) > 40),
    st.integers(0, 99),
)
def test_faults_change_one_analogue_signal_within_one_segment_and_nothing_else(lengths, seed):
    part = healthy(lengths)
    faulty, events = inject(part, seed, FaultPlan.for_part(part, 10))
    changed = faulty.rows != np.tile(part.rows, (len(faulty.rows) // len(part.rows), 1))
    assert not changed[~label_rows(events, len(changed))].any()
    assert not changed[:, 1:3].any()
    assert not (faulty.rows[:, 0] % 1).any()
    assert 25 <= len(events) <= 30
    for event in events:
        assert changed[event.start : event.stop].any(axis=0).sum() == 1
        assert any(start <= event.start < event.stop <= stop for start, stop in faulty.bounds)


def test_a_seed_repeats_and_another_differs():
    (first, events), (again, same), (_, other) = (
        inject(healthy([5000]), seed, FaultPlan()) for seed in (1, 1, 2)
    )
    assert events == same != other
    np.testing.assert_array_equal(first.rows, again.rows)


@pytest.mark.parametrize(
    ("rows", "rate", "longest"), [(200_000, 10, 300), (200_000, None, 300), (400, 100, 100)]
)
def test_faults_last_up_to_30_seconds_where_there_is_room(rows, rate, longest):
    _, events = inject(part := healthy([rows]), 0, FaultPlan.for_part(part, rate))
    assert max(event.stop - event.start for event in events) == longest
    assert {event.kind for event in events} == set(Kind)


def test_each_kind_does_what_its_name_says_and_half_the_offsets_and_gains_creep_in():
    time = np.arange(130_000)
    part = Part(np.float32(1000 + 100 * np.sin(time / 30) + np.sin(time))[:, None])
    faulty, events = inject(part, 0, FaultPlan(lengths=(64,), count=72, spacing=1800))
    for event in events:
        span = slice(event.start, event.stop)
        was, now = part.rows[span, 0], faulty.rows[span, 0]
        assert event.strength == pytest.approx(np.abs(now - was).max() / part.rows.std(), abs=0.011)
        if event.kind == Kind.DROPOUT:
            assert len(set(now)) == 1 and now[0] in (0, part.rows.min(), part.rows.max())
        if event.kind == Kind.LAG:
            assert any(np.array_equal(now[late:], was[:-late]) for late in range(1, 40))
        if event.kind == Kind.GAIN and event.strength > 4:
            assert np.ptp(now[32:] / was[32:]) < 1e-3
        if event.kind in (Kind.GAIN, Kind.OFFSET) and event.strength > 3:
            assert (abs(now[0] - was[0]) < 0.1 * np.abs(now - was).max()) == event.creeps
    assert Counter(
        (e.kind, e.creeps) for e in events if e.kind in ("gain", "offset") or e.creeps
    ) == dict.fromkeys([("gain", True), ("gain", False), ("offset", True), ("offset", False)], 4)


def test_blocks_alternate_and_training_stays_healthy(tmp_path):
    found = entity(table(tmp_path, warming=range(4000)), inject=True)
    assert found.train.rows[:, 0].tolist() == [row for row in range(4000) if row % 800 < 400]
    assert found.train.starts == (0, 400, 800, 1200, 1600)
    assert {len(segment) for segment in found.test.segments} == {400}


def test_a_recording_at_rest_takes_no_faults(tmp_path):
    assert "No signal varies" in refusal(table(tmp_path, a=[1] * 50), inject=True)


def test_the_demo_has_the_shape_of_the_papers_telemetry():
    demo = entity("demo")
    assert demo.train.rows.shape == demo.test.rows.shape == (40_000, 19)
    assert 0.021 < label_rows(demo.events, 40_000).mean() < 0.023
    assert Counter(event.kind for event in demo.events) == dict.fromkeys(SHORT_FAULTS.kinds, 5)
    outside = ((demo.test.rows < demo.train.rows.min(0)) | (demo.test.rows > demo.train.rows.max(0))).any(1)
    assert sum(not outside[event.start : event.stop].any() for event in demo.events) >= 15
    np.testing.assert_array_equal(rows(demo), rows(entity("demo")))


def test_the_demos_signals_obey_the_physics():
    demo = entity("demo")
    signal = dict(zip((signal.name for signal in demo.signals), demo.train.rows.T, strict=True))
    centripetal = signal["vehicle_speed"] / 3.6 * np.radians(signal["yaw_rate"])
    assert np.abs(signal["lateral_acceleration"] - centripetal).mean() < 0.1
    assert np.corrcoef(signal["air_flow"], signal["fuel_rate"])[0, 1] > 0.99
