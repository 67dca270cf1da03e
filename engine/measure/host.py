"""The kind of host that timings belong to, and the cores that this process may use."""

import math
import platform
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Host:
    cpu: str
    architecture: str
    cores: int

    @property
    def name(self) -> str:
        return f"{self.cpu}, {self.architecture}, {self.cores} core{'s' * (self.cores != 1)}"


@cache
def this_host() -> Host:
    quota = cpu_quota(Path("/sys/fs/cgroup"), _read(Path("/proc/self/cgroup")))
    return Host(_cpu_model(), platform.machine(), min(len(usable_cpus()), quota or sys.maxsize))


def usable_cpus() -> list[int]:
    process = psutil.Process()
    return sorted(process.cpu_affinity() if hasattr(process, "cpu_affinity") else range(all_cpus()))


def all_cpus() -> int:
    return psutil.cpu_count() or 1


def cpu_quota(root: Path, membership: str) -> int | None:
    """Whole cores that the tightest cgroup (v1 or v2) above this process allows, if any limits it."""
    quotas = []
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (root / controllers / parent for parent in (group, *group.parents)):
            files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            words = " ".join(_read(folder / name) for name in files).split()
            if len(words) == 2 and words[0].isdigit():
                quotas.append(max(1, math.floor(int(words[0]) / int(words[1]))))
    return min(quotas, default=None)


def _cpu_model() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(
            ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True
        ).strip()
    pairs = (line.partition(":") for line in _read(Path("/proc/cpuinfo")).splitlines())
    info = {key.strip(): " ".join(value.split()) for key, _, value in pairs}
    # Virtual machines often give one name to several generations, and Arm cores give none.
    revision = "/".join(
        info[key] for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in info
    )
    name = info.get("model name") or platform.processor() or "CPU"
    return f"{name} ({revision})" if revision else name


def _read(path: Path) -> str:
    return path.read_text() if path.is_file() else ""
