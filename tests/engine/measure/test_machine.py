import threading

import numpy as np
import pytest

from engine.measure import cores
from engine.measure.host import cpu_quota, this_host
from engine.measure.memory import PeakMemory
from engine.measure.threads import CapExceeded, verify_cap

needs_two_cores = pytest.mark.skipif(this_host().cores < 2, reason="needs two cores")


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("3:cpu:/docker/x", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, membership, files, expected):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert cpu_quota(tmp_path, membership) == expected


def test_a_cap_is_broken_by_a_larger_pool_or_by_cpu_time():
    verify_cap(1, {"openblas": 1}, 1.25)
    with pytest.raises(CapExceeded, match="openblas has 2"):
        verify_cap(1, {"openblas": 2})
    with pytest.raises(CapExceeded, match=r"1\.26 cores"):
        verify_cap(1, {}, 1.26)


def test_peak_memory_counts_what_was_freed_again_and_not_what_came_before():
    np.ones(200_000_000, dtype=np.uint8)
    memory = PeakMemory()
    np.ones(80_000_000, dtype=np.uint8)
    assert memory.grown_bytes() == pytest.approx(80e6, rel=0.1)


@needs_two_cores
def test_fits_share_the_host_on_different_cores():
    with cores.for_fitting([1]) as first, cores.for_fitting([1]) as second:
        assert first != second


@pytest.mark.parametrize("holder", [cores.alone, lambda: cores.for_fitting([1])])
def test_a_timed_pass_waits_until_it_is_alone(holder):
    timing = threading.Event()

    def time_something():
        with cores.alone():
            timing.set()

    with holder():
        other = threading.Thread(target=time_something)
        other.start()
        assert not timing.wait(0.3)
    other.join(10)
    assert timing.is_set()
