"""What a backend is.

Planning and the app read backends, so they import nothing heavy until they are called.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part
from engine.detectors.spec import Detector, Params
from store.records import Blob, Shape

if TYPE_CHECKING:
    from engine.runtime.scorer import WindowScores


@dataclass(frozen=True)
class Trained:
    """A fit as a backend gets it. `files` are by purpose: the fit's own, and over them the artifact's.

    `rows` gives the rows that it was trained on.
    """

    detector: str
    params: Params
    seed: int
    device: str
    shape: Shape
    files: Mapping[str, Path]
    rows: Callable[[], Part]

    @property
    def state(self) -> NDArray[Any] | None:
        """What a segment starts from."""
        return np.load(self.files[Blob.STATE]) if Blob.STATE in self.files else None


class Backend(ABC):
    name: str
    is_default = False
    """Whether it is the default of the detectors that have it, so that labels need not name it."""
    accelerated = False
    """Whether it can run on an accelerator."""
    saved = True
    """Whether its model is in its files. If not, `load` fits again, and so under the cap of the fit."""
    in_c = False
    """Whether what it measures is the generated C, which an export then always has."""
    may_differ = 0.0
    """The share of scores that may differ from one batch size to another, through rounding steps."""

    def accepts(self, detector: Detector) -> bool:
        """Whether it can take the fits of this detector."""
        return self.name in detector.runtimes

    def check(self) -> None:  # noqa: B027 (most need nothing that may be missing)
        """Raises UserError if it cannot work here, before any run starts."""

    @abstractmethod
    def build(self, trained: Trained) -> dict[str, bytes]:
        """The artifact's files by purpose. Their size is the model's. Raises Skip if there can be none."""

    def start(self, trained: Trained) -> None:  # noqa: B027 (a backend may have nothing to start)
        """Loads and starts its libraries, whose memory is not the model's."""

    @abstractmethod
    def load(self, trained: Trained, threads: int) -> "WindowScores":
        """A model that several threads may call at once, if it is `saved`.

        It may also have `pools`, the sizes of its own thread pools by name, and `gives_blame` with `blame`.
        """

    def ship(self, trained: Trained) -> dict[str, bytes]:
        """An export's model files by name, `model.onnx` among them; none if it cannot be exported."""
        return {}
