"""Detectors that go wrong in each way that the runner has to survive."""

import hashlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from engine.detectors.spec import Detector, Param, Runtime, smooth


def _broken(name, way, **options):
    return Detector(name, name, __name__, (Param("way", way, "how it fails"), smooth()), **options)


crashes = _broken("crashes", 1)
hangs = _broken("hangs", 2)
hoards = _broken("hoards", 3)
is_killed = _broken("is_killed", 4)
gives_nan = _broken("gives_nan", 5, runtimes=(Runtime.TORCH,))
overthreads = _broken("overthreads", 6, runtimes=(Runtime.TORCH,))
works_once_allowed = _broken("works_once_allowed", 7)


def fit(train, params, seed, device):
    from engine.detectors.classical import zscore

    print("a library's chatter must not reach the runner's pipe")
    match params["way"]:
        case 1:
            os.kill(os.getpid(), signal.SIGSEGV)
        case 2:
            time.sleep(600)
        case 3:
            np.empty(2**59, dtype=np.uint8)
        case 4:
            os.kill(os.getpid(), signal.SIGKILL)
        case 7 if "ALLOWED" not in os.environ:
            raise RuntimeError("not allowed")
    return replace(zscore.fit(train, params, seed, device), weights={"unused": np.zeros(1)})


def restore(weights, params):
    import torch

    pool = ThreadPoolExecutor(4)

    class Module(torch.nn.Module):
        def forward(self, rows):
            if params["way"] == 5:
                return rows[:, 0] * torch.nan
            list(pool.map(hashlib.sha256, [bytes(2_000_000)] * 4))
            return rows[:, 0]

    return Module()
