"""`torch`: the module that was exported, run eagerly on the CPU or an accelerator."""

import importlib
from typing import TYPE_CHECKING

import numpy as np

from engine.backends._base import Backend, Trained
from engine.detectors import registry
from engine.detectors.spec import Runtime
from store.records import Blob

if TYPE_CHECKING:
    from engine.runtime.scorer import WindowScores


class Torch(Backend):
    name = Runtime.TORCH.value
    accelerated = True

    def build(self, trained: Trained) -> dict[str, bytes]:
        return {Blob.WEIGHTS: trained.files[Blob.WEIGHTS].read_bytes()}

    def start(self, trained: Trained) -> None:
        importlib.import_module("engine.backends._eager")
        importlib.import_module(registry.find(trained.detector).module)

    def load(self, trained: Trained, threads: int) -> "WindowScores":
        from engine.backends._eager import TorchModel

        module = importlib.import_module(registry.find(trained.detector).module)
        with np.load(trained.files[Blob.WEIGHTS]) as weights:
            return TorchModel(module.restore(dict(weights), trained.params), trained.device)


BACKEND = Torch()
