"""One lock file per core, shared by every ecolad process of a user on this host.

A fit holds as many cores as its cap, so fits run side by side. A timed pass holds them all.
"""

import getpass
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from engine.measure.host import all_cpus, this_host, usable_cpus

_POLL_S = 0.01


def _lock(name: object) -> FileLock:
    # TMPDIR differs from one login or batch job to the next, and the lock has to be the same for all.
    shared = "/tmp" if os.name == "posix" else tempfile.gettempdir()
    user = os.getuid() if os.name == "posix" else getpass.getuser()
    folder = Path(os.environ.get("ECOLAD_LOCK_DIR") or Path(shared, f"ecolad-{user}"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(folder / f"core-{name}.lock")


@contextmanager
def _hold(among: list[int], wanted: int) -> Iterator[list[int]]:
    held: list[int] = []
    with ExitStack() as stack:
        # One process gathers cores at a time: no deadlock, and fits cannot starve a timed pass.
        with _lock("queue").acquire(poll_interval=_POLL_S):
            while len(held) < wanted:
                for cpu in among:
                    if cpu not in held and len(held) < wanted:
                        with suppress(Timeout):
                            stack.enter_context(_lock(cpu).acquire(blocking=False))
                            held.append(cpu)
                time.sleep(_POLL_S if len(held) < wanted else 0)
        yield held


@contextmanager
def for_fitting(caps: list[int]) -> Iterator[list[list[int]]]:
    """For each cap, the CPUs to fit on."""
    usable, cores = usable_cpus(), this_host().cores
    with _hold(usable[:cores], sum(caps)) as held:
        cpus = iter(held)
        # Under a container's quota no core is ours in particular, so the scheduler chooses.
        yield [[next(cpus) for _ in range(cap)] if cores == len(usable) else usable for cap in caps]


@contextmanager
def alone() -> Iterator[None]:
    cpus = sorted({*range(all_cpus()), *usable_cpus()})
    with _hold(cpus, len(cpus)):
        yield
