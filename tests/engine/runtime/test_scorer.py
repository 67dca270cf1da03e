import gc

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.detectors.graph import Graph
from engine.runtime.scorer import OnnxModel, Scorer
from tests.engine.detectors.support import stream

NAN = float("nan")


def window_sums(window):
    return lambda rows: np.convolve(rows[:, 0], np.ones(window), mode="valid")


def column(*values):
    return np.float32(values)[:, None]


def sum_of_signals():
    graph = Graph(2)
    return graph.serialise(graph.column_sums(graph.columns(), 2))


def plain_scores(values, window, delay, smooth):
    """The rules, written out row by row."""
    windows = {last: sum(values[last - window + 1 : last + 1]) for last in range(window - 1, len(values))}
    rows = {}
    for row in range(len(values)):
        if covering := [windows[last] for last in range(row, row + delay + 1) if last in windows]:
            rows[row] = np.mean(covering)
    return [
        np.mean([rows[past] for past in range(row - smooth + 1, row + 1) if past in rows])
        if row in rows
        else NAN
        for row in range(len(values))
    ]


@given(
    segments=st.lists(st.lists(st.integers(-99, 99), max_size=14), min_size=1, max_size=3),
    window=st.integers(1, 6),
    smooth=st.integers(1, 8),
    chunk=st.integers(1, 5),
    data=st.data(),
)
def test_batch_and_stream_follow_the_rules_in_every_segment(segments, window, smooth, chunk, data):
    delay = data.draw(st.integers(0, window - 1))
    scorer = Scorer(window_sums(window), 1, window, delay, smooth, chunk)
    for values in segments:
        expected = plain_scores(values, window, delay, smooth)
        np.testing.assert_allclose(scorer.batch(column(*values)), expected, atol=1e-9)
        np.testing.assert_allclose(stream(scorer, column(*values)), expected, atol=1e-9)


def test_a_window_scores_its_last_row_and_smoothing_looks_back():
    scores = Scorer(window_sums(2), 1, window=2, smooth=2).batch(column(1, 2, 4, 8))
    np.testing.assert_equal(scores, [NAN, 3, 4.5, 9])


def test_with_a_delay_a_row_scores_the_mean_of_its_windows_and_the_last_rows_come_at_the_end():
    scorer = Scorer(window_sums(3), 1, window=3, delay=2)
    assert [scorer.step([value]) for value in (1, 2, 4, 8)] == [None, None, 7, 10.5]
    assert scorer.end_segment() == [10.5, 14]
    assert scorer.step([1]) is None


def test_small_scores_keep_their_digits_after_a_huge_one():
    scorer, rows = Scorer(window_sums(1), 1, smooth=2), column(1e30, 1, 2, 4)
    assert scorer.batch(rows)[2:].tolist() == stream(scorer, rows)[2:].tolist() == [1.5, 3]


def test_a_score_that_is_not_finite_fails_the_batch():
    with pytest.raises(ArithmeticError, match="2 scores are NaN or infinite"):
        Scorer(window_sums(1), 1).batch(column(1, np.inf, NAN))


def test_the_model_never_gets_more_than_a_chunk_of_windows():
    sizes = []
    Scorer(lambda rows: sizes.append(len(rows)) or rows[4:, 0], 1, window=5, chunk=10).batch(
        column(*range(27))
    )
    assert sizes == [14, 14, 7]


def test_streams_that_share_a_graph_disturb_neither_each_other_nor_a_batch():
    model = OnnxModel(sum_of_signals())
    first, second = Scorer(model, 2, smooth=2), Scorer(model, 2)
    gc.collect()
    assert [first.step([1, 2]), second.step(np.array([10, 20]))] == [3, 30]
    assert first.batch(np.float32([[100, 0], [0, 300]])).tolist() == [100, 200]
    assert [first.step([3, 4]), second.step([30, 40])] == [5, 70]


def test_a_graph_may_give_its_scores_in_float64():
    model = onnx.load_from_string(sum_of_signals())
    model.graph.node[-1].output[0] = "sums"
    model.graph.node.append(onnx.helper.make_node("Cast", ["sums"], ["scores"], to=onnx.TensorProto.DOUBLE))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    assert Scorer(OnnxModel(model.SerializeToString()), 2).step([1, 2]) == 3


def test_the_thread_cap_reaches_the_session():
    options = OnnxModel(sum_of_signals(), threads=2).session.get_session_options()
    assert (options.intra_op_num_threads, options.inter_op_num_threads) == (2, 1)


def test_an_absent_provider_is_refused_rather_than_replaced():
    with pytest.raises(ValueError, match="has no AbsentProvider"):
        OnnxModel(sum_of_signals(), provider="AbsentProvider")


@pytest.mark.parametrize("bad", [NAN, np.inf, -np.inf, None])
def test_a_missing_value_holds_the_last_good_one_and_hides_no_later_row(bad):
    scorer = Scorer(OnnxModel(sum_of_signals()), 2, smooth=2)
    assert [scorer.step(row) for row in ([bad, 1], [2, 1], [bad, 3], [10, bad])] == [None, 3, 4, 9]


def test_a_signal_that_stays_missing_has_no_score_until_it_is_back():
    scorer = Scorer(OnnxModel(sum_of_signals()), 2, patience=[2, 9])
    seen = [(scorer.step([value, 1]), scorer.missing) for value in (1, NAN, NAN, NAN, 5)]
    assert seen == [(2, ()), (2, ()), (2, ()), (None, (0,)), (6, ())]


@pytest.mark.parametrize("row", [7, [7], [1, 2, 3], np.ones((1, 2)), np.float32(7)])
def test_a_row_of_the_wrong_length_is_an_error_and_changes_nothing(row):
    scorer = Scorer(OnnxModel(sum_of_signals()), 2, smooth=2)
    scorer.step([1, 2])
    with pytest.raises(ValueError, match="a row takes 2 values"):
        scorer.step(row)
    assert scorer.step([2, 3]) == 4


@given(st.lists(st.integers(-9, 9), max_size=20), st.integers(0, 4), st.integers(1, 5))
def test_state_is_carried_over_chunks_and_starts_afresh_in_each_segment(values, settle, chunk):
    def running_total(rows, state):
        totals = state + rows[:, 0].cumsum()
        return totals, totals[-1:]

    scorer = Scorer(running_total, 1, chunk=chunk, settle=settle, state=np.float32([100]))
    expected = [NAN if row < settle else 100 + sum(values[: row + 1]) for row in range(len(values))]
    for _ in range(2):
        np.testing.assert_equal(scorer.batch(column(*values)), expected)
        np.testing.assert_equal(stream(scorer, column(*values)), expected)
