"""`pyod`: a `pyod:NAME` detector, scored by the library itself."""

from typing import TYPE_CHECKING

from engine.backends._base import Backend, Trained
from engine.detectors import registry
from engine.detectors.spec import Runtime

if TYPE_CHECKING:
    from engine.runtime.scorer import WindowScores


class Pyod(Backend):
    name = Runtime.PYOD.value
    is_default = True
    # The library's objects cannot be saved without pickle.
    saved = False

    def build(self, trained: Trained) -> dict[str, bytes]:
        return {}

    def load(self, trained: Trained, threads: int) -> "WindowScores":
        from engine.detectors.pyod_adapter import fit_live

        name = trained.detector.removeprefix(registry.PYOD_PREFIX)
        return fit_live(name, trained.rows(), trained.params, trained.seed)


BACKEND = Pyod()
