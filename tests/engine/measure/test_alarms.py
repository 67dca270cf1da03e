import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.data.model import Event, Part
from engine.measure import alarms

HELD_OUT = np.ones(10)


def judged(high_rows, events, rows=1000, delay=0, history=0, starts=(0,)):
    scores = np.zeros(rows)
    scores[list(high_rows)] = 2
    return alarms.judge(scores, HELD_OUT, 0.001, Part(np.zeros((rows, 1)), starts), events, delay, history)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=300), st.sampled_from([0, 0.001, 0.01, 0.1, 0.5]))
def test_the_threshold_is_the_lowest_that_keeps_the_rate(values, rate):
    scores = np.array(values, dtype=float)
    level = alarms.threshold(scores, rate)
    assert np.mean(scores > level) <= rate < np.mean(scores >= level)


def test_time_to_detect_includes_the_delay():
    found = judged([103, 104, 305], [Event(100, 110), Event(300, 310), Event(500, 510)], delay=7)
    assert (found.caught, found.rows_to_detect, found.false_alarms) == (2, (3 + 5) / 2 + 7, 0)


def test_the_tail_of_a_true_alarm_is_not_false_but_a_later_alarm_is():
    found = judged([*range(100, 115), 200, 201, 400], [Event(100, 110)], history=5)
    assert (found.false_alarms, found.flagged_rows, found.healthy_rows) == (2, 3, 985)


def test_a_fault_excuses_nothing_in_the_next_segment():
    assert judged([110], [Event(100, 110)], history=5, starts=(0, 110)).false_alarms == 1


def test_an_alarm_that_never_ends_does_not_count_as_one():
    assert judged(range(1000), []).false_alarms == 10


def test_an_alarm_that_was_already_on_catches_nothing():
    assert judged(range(50, 200), [Event(100, 110)]).caught == 0
    assert judged([*range(50, 103), 106], [Event(100, 110)]).rows_to_detect == 6
    assert judged(range(95, 200), [Event(100, 110)], delay=5).rows_to_detect == 5
