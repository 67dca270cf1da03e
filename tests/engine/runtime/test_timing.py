"""The timing rules, against a clock that only the model moves."""

from types import SimpleNamespace

import numpy as np
import pytest

from engine.runtime import timing
from engine.runtime.scorer import Scorer


@pytest.fixture
def measure(monkeypatch):
    def measure(seconds_for, lengths, window=1, cpu_share=1.0):
        now = [0.0]
        clock = SimpleNamespace(
            perf_counter=lambda: now[0],
            process_time=lambda: now[0] * cpu_share,
            perf_counter_ns=lambda: now[0] * 1e9,
        )
        monkeypatch.setattr(timing, "time", clock)

        def model(rows):
            now[0] += seconds_for(rows)
            return rows[window - 1 :, 0]

        segments = [np.arange(length, dtype=np.float32)[:, None] for length in lengths]
        return timing.measure(Scorer(model, 1, window, chunk=10**6), segments)

    return measure


def test_throughput_counts_windows_and_latency_counts_scoring_calls(measure):
    timed, scores = measure(lambda rows: 1e-4 if len(rows) == 10 else 0.011, [500, 5, 409], window=10)
    assert (timed.n_scored, timed.latency_calls, timed.blocks) == (891, 891, 5)
    assert (timed.infer_s, timed.wps, timed.latency_p99_us) == pytest.approx((0.022, 40_500, 100))
    assert (timed.cpu_ratio, timed.noisy) == (pytest.approx(1), False)
    assert (len(scores), np.isnan(scores).sum()) == (914, 9 + 5 + 9)


@pytest.mark.parametrize(("rows", "p99"), [(661, 900), (662, 100)])
def test_with_too_few_calls_the_slowest_stands_in_for_p99(measure, rows, p99):
    timed, _ = measure(lambda rows: 9e-4 if rows[0, 0] == 300 else 1e-4, [rows])
    assert (timed.latency_p99_us, timed.latency_max_us) == pytest.approx((p99, 900))


def test_a_slow_detector_gets_one_pass_and_a_bounded_stream(measure):
    timed, _ = measure(lambda rows: 0.0101 * len(rows), [1000])
    assert (timed.blocks, timed.spread, timed.latency_calls) == (1, None, 298)


def test_unsteady_blocks_are_marked_noisy(measure):
    passes = iter([0.1, 0.101, 0.101, 0.125, 0.15, 0.15])
    timed, _ = measure(lambda rows: next(passes) if len(rows) > 1 else 1e-6, [50])
    assert (timed.infer_s, timed.noisy) == (pytest.approx(0.125), True)


def test_a_steady_timing_on_a_shared_core_is_noisy_too(measure):
    timed, _ = measure(lambda rows: 0.01, [50], cpu_share=0.5)
    assert (timed.spread, timed.noisy) == (pytest.approx(0), True)
