"""The peak memory of some work, above what the process already held."""

from contextlib import suppress
from pathlib import Path

import psutil

_STATUS = Path("/proc/self/status")


class PeakMemory:
    """On Linux, the kernel's high-water mark without mapped library code. Elsewhere, resident growth."""

    def __init__(self) -> None:
        self._exact = False
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            self._exact = "RssFile" in _status()
        self._before = self._held("VmRSS")

    def grown_bytes(self) -> int:
        return max(0, max(self._held("VmHWM"), self._held("VmRSS")) - self._before)

    def _held(self, field: str) -> int:
        if not self._exact:
            return int(psutil.Process().memory_info().rss)
        status = _status()
        return status[field] - status["RssFile"]


def _status() -> dict[str, int]:
    lines = (line.split() for line in _STATUS.read_text().splitlines() if line.endswith(" kB"))
    return {name.rstrip(":"): int(kilobytes) * 1024 for name, kilobytes, _ in lines}
