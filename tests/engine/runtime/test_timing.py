"""The timing rules, against a machine that only the model moves."""

import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from engine.runtime import stopwatch, timing
from engine.runtime.scorer import Scorer


@pytest.fixture
def measure(monkeypatch):
    def measure(seconds_for, lengths, window=1, threads=1, pushed_aside=lambda rows: 0.0):
        machine = SimpleNamespace(ran=0.0, queued=0.0, preemptions=0)
        clock = SimpleNamespace(
            perf_counter=lambda: machine.ran + machine.queued,
            perf_counter_ns=lambda: (machine.ran + machine.queued) * 1e9,
            process_time=lambda: machine.ran,
            thread_time_ns=lambda: machine.ran * 1e9,
        )
        for module in (timing, stopwatch):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(stopwatch, "_LINUX", True)
        monkeypatch.setattr(stopwatch, "_sleeps", lambda: 0)
        monkeypatch.setattr(stopwatch, "queued_s", lambda: machine.queued)
        monkeypatch.setattr(stopwatch, "preemptions", lambda: machine.preemptions)

        def model(rows):
            machine.ran += seconds_for(rows)
            machine.queued += (lost := pushed_aside(rows))
            machine.preemptions += bool(lost)
            return rows[window - 1 :, 0]

        segments = [np.arange(length, dtype=np.float32)[:, None] for length in lengths]
        return timing.measure(Scorer(model, 1, window, chunk=500), segments, threads)

    return measure


def test_throughput_counts_windows_and_latency_counts_scoring_calls(measure):
    timed, scores = measure(lambda rows: 1e-4 if len(rows) == 10 else 0.011, [500, 5, 409], window=10)
    assert (timed.n_scored, timed.latency_calls, timed.blocks) == (891, 662, 3)
    assert (timed.infer_s, timed.wps, timed.latency_p99_us) == pytest.approx((0.022, 40_500, 100))
    assert (timed.cpu_ratio, timed.noisy) == (pytest.approx(1), "")
    assert (len(scores), np.isnan(scores).sum()) == (914, 9 + 5 + 9)


def test_a_short_recording_is_streamed_again_until_there_are_calls_enough_for_p99(measure):
    timed, _ = measure(lambda rows: 9e-4 if rows[0, 0] == 300 else 1e-4, [400])
    assert (timed.latency_calls, timed.latency_p99_us, timed.latency_max_us) == pytest.approx((662, 100, 900))


def test_a_slow_detector_is_timed_on_its_first_rows_and_its_slowest_call_stands_in_for_p99(measure):
    timed, scores = measure(lambda rows: 0.0101 * len(rows) + 0.01 * (rows[0, 0] == 99), [100_000])
    assert (timed.n_scored, len(scores), timed.latency_calls) == (500, 500, 297)
    assert timed.latency_p99_us == timed.latency_max_us == pytest.approx(20_100)


@pytest.mark.parametrize(
    ("passes", "noisy"), [([0.2, 0.1, 0.3] + [0.125] * 3, ""), ([0.1, 0.125, 0.15] * 4, "40%")]
)
def test_blocks_that_disagree_are_taken_again_and_then_marked(measure, passes, noisy):
    seconds = iter([0.1, 0.1, *passes])
    timed, _ = measure(lambda rows: next(seconds) if len(rows) > 1 else 1e-4, [50])
    assert (timed.infer_s, timed.noisy[-3:]) == (pytest.approx(0.125), noisy)


@pytest.mark.parametrize(("threads", "noisy"), [(1, ""), (2, "other programs had its cores")])
def test_time_that_other_programs_took_is_not_the_detectors(measure, threads, noisy):
    def lost(rows):
        return 0.008 if len(rows) > 1 or rows[0, 0] % 20 == 0 else 0.0

    timed, _ = measure(
        lambda rows: 2e-4 if len(rows) == 1 else 0.01, [500], threads=threads, pushed_aside=lost
    )
    assert (timed.latency_p99_us, timed.noisy) == (pytest.approx(200), noisy)
    assert noisy or (timed.wps, timed.cpu_ratio) == pytest.approx((50_000, 1))


@pytest.mark.skipif(sys.platform != "linux", reason="needs the scheduler's statistics")
def test_the_stopwatch_leaves_out_a_rival_on_its_core_but_not_its_own_sleep():
    process = psutil.Process()
    cpus = process.cpu_affinity()
    process.cpu_affinity(cpus[:1])
    with subprocess.Popen([sys.executable, "-c", "print(flush=True)\nwhile True: pass"], stdout=-1) as rival:
        try:
            rival.stdout.readline()
            watch, wall, cpu = stopwatch.Stopwatch(), time.perf_counter(), time.thread_time()
            while time.thread_time() - cpu < 0.1:
                pass
            worked, took = watch.seconds(), time.perf_counter() - wall
            watch.start()
            time.sleep(0.05)
            assert (worked < 0.8 * took, watch.seconds() > 0.045) == (True, True)
        finally:
            rival.kill()
            process.cpu_affinity(cpus)
