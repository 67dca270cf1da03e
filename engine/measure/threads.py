"""Thread caps: set before a worker imports anything, and checked against what it then did."""

import os
import sys

import threadpoolctl

CPU_RATIO_SLACK = 0.25
_CAP_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


class CapExceeded(Exception):
    """A run used more threads than its cell allows, so its timings would flatter it."""


def capped_environment(threads: int) -> dict[str, str]:
    # A Dask worker exports malloc settings that would slow its children's allocations.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    # Idle OpenBLAS threads spin, which would count as the scorer's CPU time.
    quiet = {"OPENBLAS_THREAD_TIMEOUT": "4"}
    # With the fall-back on, torch would run part of a `gpu` cell on the CPU and not say so.
    honest = {"PYTORCH_ENABLE_MPS_FALLBACK": "0"}
    return inherited | dict.fromkeys(_CAP_VARIABLES, str(threads)) | quiet | honest


def cap_torch(threads: int) -> None:
    """torch's inter-op pool reads no variable, and its size can be set only once."""
    torch = sys.modules.get("torch")
    if torch is not None:
        torch.set_num_threads(threads)
        if torch.get_num_interop_threads() != 1:
            torch.set_num_interop_threads(1)


def start_device(device: str) -> None:
    """An accelerator takes seconds to start, which is no part of any fit."""
    if device != "cpu" and (torch := sys.modules.get("torch")):
        image = torch.ones(1, 1, 4, 4, device=device)
        (torch.nn.functional.conv2d(image, image)[0, 0] @ image[0, 0, :1]).cpu()


def observed_limits() -> dict[str, int]:
    """The size of each thread pool that is loaded in this process."""
    limits: dict[str, int] = {}
    for pool in threadpoolctl.threadpool_info():
        limits[pool["internal_api"]] = max(pool["num_threads"], limits.get(pool["internal_api"], 0))
    if torch := sys.modules.get("torch"):
        limits |= {"torch": torch.get_num_threads(), "torch inter-op": torch.get_num_interop_threads()}
    if numba := sys.modules.get("numba"):
        limits["numba"] = numba.config.NUMBA_NUM_THREADS
    return limits


def verify_cap(threads: int, limits: dict[str, int], cpu_ratio: float = 0.0) -> None:
    for pool, size in limits.items():
        if size > threads:
            raise CapExceeded(f"{pool} has {size} threads under a cap of {threads}")
    if cpu_ratio > threads + CPU_RATIO_SLACK:
        raise CapExceeded(f"scoring kept {cpu_ratio:.2f} cores busy under a cap of {threads}")
