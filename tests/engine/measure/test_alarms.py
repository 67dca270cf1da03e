import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.data.model import Event
from engine.measure import evidence, tuning
from engine.measure.alarms import Judge, Trace
from engine.runtime.debounce import Counter, Debounce
from store.records import Alarms


def scores_with(high_rows, rows=1000):
    scores = np.zeros(rows)
    scores[list(high_rows)] = 2
    return scores


def judged(high_rows, events, delay=0, history=0, starts=(0,), debounce=Debounce()):  # noqa: B008
    trace = Trace(scores_with(high_rows), starts, events)
    return Judge(trace, trace, delay, history, 100).outcome_of(Alarms(1, debounce=debounce))


def plain_alarms(above, starts, up, down, raise_at, heal_at):
    """The counter, written out row by row. None is a row without a score."""
    on, level, found = False, heal_at, []
    for row, flagged in enumerate(above):
        if row in starts or flagged is None:
            on, level = False, heal_at
        if flagged is not None:
            level = min(raise_at, level + up) if flagged else max(heal_at, level - down)
            on = level == raise_at or (on and level > heal_at)
        found.append(on)
    return found


@given(
    above=st.lists(st.sampled_from([True, True, False, False, None]), min_size=2, max_size=60),
    debounce=st.builds(Debounce, st.integers(1, 5), st.integers(1, 5), st.integers(1, 9), st.integers(-3, 0)),
    data=st.data(),
)
def test_the_debounce_over_runs_of_rows_is_the_counter_row_by_row(above, debounce, data):
    starts = sorted({0, *data.draw(st.lists(st.integers(0, len(above) - 1), max_size=3))})
    found = np.zeros(len(above), dtype=bool)
    for start, stop in Trace(np.array(above, dtype=float), starts).alarms(0.5, debounce):
        found[start:stop] = True
    assert found.tolist() == plain_alarms(above, starts, *debounce)


def test_a_debounce_raises_and_heals_after_its_rows():
    counter = Counter(debounce := Debounce.of(3, 10))
    assert (debounce.rows_to_raise, debounce.rows_to_heal) == (3, 10)
    assert [counter.above(2), counter.above(5), counter.below(9), counter.below(9)] == [None, 0, None, 0]


@given(st.lists(st.integers(0, 50), min_size=1, max_size=300), st.sampled_from([0, 0.001, 0.01, 0.1, 0.5]))
def test_the_threshold_for_a_rate_is_the_lowest_that_keeps_it(values, rate):
    trace = Trace(scores := np.array(values, dtype=float))
    level = tuning.for_rate(Judge(trace, trace, 0, 0, 100), rate).threshold
    assert np.mean(scores > level) <= rate < np.mean(scores >= level)


def test_time_to_detect_includes_the_delay():
    found = judged([103, 104, 305], [Event(100, 110), Event(300, 310), Event(500, 510)], delay=7)
    assert (found.caught, found.rows_to_detect, found.false_alarms) == (2, (3 + 5) / 2 + 7, 0)


def test_the_tail_of_a_true_alarm_is_not_false_but_a_later_alarm_is():
    found = judged([*range(100, 115), 200, 201, 400], [Event(100, 110)], history=5)
    assert (found.false_alarms, found.flagged_rows, found.healthy_rows) == (2, 3, 985)
    healing = judged([*range(100, 115), 200, 205], [Event(100, 110)], history=5, debounce=Debounce.of(1, 10))
    assert (healing.false_alarms, healing.flagged_rows, healing.healthy_rows) == (1, 15, 976)


def test_a_fault_excuses_nothing_in_the_next_segment():
    assert judged([110], [Event(100, 110)], history=5, starts=(0, 110)).false_alarms == 1


def test_an_alarm_that_never_ends_does_not_count_as_one():
    assert judged(range(1000), []).false_alarms == 10


def test_an_alarm_that_was_already_on_catches_nothing():
    assert judged(range(50, 200), [Event(100, 110)]).caught == 0
    assert judged([*range(50, 103), 106], [Event(100, 110)]).rows_to_detect == 6
    assert judged(range(95, 200), [Event(100, 110)], delay=5).rows_to_detect == 5


def test_false_alarms_and_hours_are_those_of_the_rows_before_injection():
    events = [Event(100, 110), Event(1100, 1110)]
    copies = Trace(scores_with([100, 500, 1100, 1500], 2000), (0, 1000), events)
    found = Judge(copies, Trace(scores_with([500])), 0, 0, 100).outcome_of(Alarms(1))
    assert (found.caught, found.false_alarms, found.healthy_rows) == (2, 1, 1000)


def validation(fault_rows, fault_score):
    """Noise with a glitch of one row in each thousand, and forty faults."""
    healthy = np.random.default_rng(0).uniform(0, 1, 40_000)
    healthy[500::1000] = np.linspace(5, 6, 40)
    faulty, events = healthy.copy(), [Event(start, start + fault_rows) for start in range(0, 40_000, 1000)]
    for event in events:
        faulty[event.start : event.stop] = fault_score
    return Judge(Trace(faulty, (0,), events), Trace(healthy), 0, 0, 100)


def test_debounce_is_chosen_where_it_helps_and_not_where_it_does_not():
    long_and_weak, short_and_strong = (tuning.curve(validation(*faults))[0] for faults in ((20, 3), (1, 9)))
    assert (Debounce(*long_and_weak.debounce).rows_to_raise > 1, long_and_weak.caught) == (True, 40)
    assert (short_and_strong.debounce, short_and_strong.caught) == (Debounce(), 40)


@given(st.integers(0, 999))
def test_every_point_of_a_curve_keeps_its_budget_with_90_percent_confidence(seed):
    scores = np.convolve(np.random.default_rng(seed).standard_t(3, 3000) ** 2, np.ones(seed % 7 + 1))
    trace = Trace(scores, (0, 1000), [Event(start, start + 20) for start in range(50, 3000, 400)])
    curve = tuning.curve(Judge(trace, trace, 0, 3, 100))
    assert curve[0].false_alarms == 0
    assert all(
        stats.poisson.cdf(point.false_alarms, point.budget * point.healthy_rows) <= 0.1 for point in curve
    )


@pytest.mark.parametrize("count", [0, 1, 3, 10, 300])
def test_the_poisson_bound_is_the_exact_one_or_a_little_above(count):
    assert 1 <= evidence.most_expected(count) / stats.gamma.ppf(0.95, count + 1) < 1.01


@pytest.mark.parametrize("rate", [0.3, 1, 5])
@pytest.mark.parametrize("shape", [0.5, 2, 100])
def test_the_bounds_hold_for_alarms_that_cluster_by_drive(rate, shape):
    """Each drive's rate is drawn from a gamma distribution: the smaller its shape, the more they differ."""
    rng = np.random.default_rng(0)
    hours = rng.uniform(0.2, 1.5, (4000, 10))
    counts = rng.poisson(rng.gamma(shape, rate / shape, hours.shape) * hours).astype(float)
    lower, upper = evidence.bounds(counts, hours)
    assert np.mean(upper >= rate) >= (0.85 if shape < 1 else 0.94)
    assert np.mean(lower <= rate) >= 0.95
    if (rate, shape) == (5, 0.5):
        assert np.mean(evidence.most_expected(counts.sum(1)) / hours.sum(1) >= rate) < 0.75
