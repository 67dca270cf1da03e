import numpy as np

from engine.data.load import load_frame_with_reports
from engine.data.options import read_options


def test_a_rare_placeholder_is_held_in_training_and_kept_in_the_test_part():
    rows = np.float32(np.random.default_rng(0).normal(size=(1000, 3)))
    rows[[0, 100, 101, 700], 0], rows[::4, 1] = [3.4e38, 3.4e38, -3.4e38, 3.4e38], 3.4e38
    (entity,) = load_frame_with_reports(rows, "drive", read_options(split=0.5))[0].entities
    expected = rows[:500].copy()
    expected[[0, 100, 101], 0] = rows[[1, 99, 99], 0]
    np.testing.assert_array_equal(entity.train.rows, expected)
    np.testing.assert_array_equal(entity.test.rows, rows[500:])
    assert any("3 training values beyond ±1e+30" in note for note in entity.notes)
