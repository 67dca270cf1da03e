import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.data.model import Part
from engine.evaluation.validation import held_out_scores
from engine.ladder.holdout import held_out_count, without_held_out
from engine.runtime.scorer import Scorer


@given(st.lists(st.integers(1, 4000), min_size=1, max_size=4))
def test_each_row_is_either_fitted_on_or_held_out_and_no_segment_is_bridged(lengths):
    train = Part.join([np.arange(n, dtype=np.float32)[:, None] + 10_000 * at for at, n in enumerate(lengths)])
    kept = without_held_out(train)
    held = held_out_scores(Scorer(lambda rows: rows[:, 0], 1), train, history=7)
    assert sorted([*kept.rows[:, 0], *held]) == train.rows[:, 0].tolist()
    assert 0.15 * sum(lengths) - 6 < len(held) <= 0.15 * sum(lengths)
    assert len(held) == held_out_count(sum(lengths))
    assert all((np.diff(segment[:, 0]) == 1).all() for segment in kept.segments)
