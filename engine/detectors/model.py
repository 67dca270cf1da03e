"""What fitting a detector produces."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from engine.data.model import Part
from engine.detectors.spec import Params

Weights = Mapping[str, NDArray[Any]]


class Skip(Exception):
    """The detector does not apply to this data. The message gives the reason, with its numbers."""


@dataclass(frozen=True)
class Model:
    """A fitted detector.

    `export` builds the serialised ONNX graph, scaler included, from the float32 input `rows`
    `[n + window - 1, D]` to the output `scores` `[n]`; it is not counted as training time.
    A `delay` says that a window's score belongs to its last `delay + 1` rows. `chunk` is the n at which
    batch scoring is fastest. `parameters` counts the fitted numbers, and `weights` is what `restore`
    needs to rebuild a torch module.

    With a `state`, the graph also takes the input `state`, which starts each segment with this value, and
    gives `next_state`, the state after its n windows. `settle` is the windows that it takes to forget where
    it started. A graph may also give `blame` `[n, D]`, in proportion to each signal's share of each score.

    A library whose models have no graph gives `live` in place of `export`: it returns the scoring call.
    """

    export: Callable[[], bytes] | None
    parameters: int | None
    window: int = 1
    delay: int = 0
    chunk: int = 256
    weights: Weights = field(default_factory=dict)
    state: NDArray[Any] | None = None
    settle: int = 0
    live: Callable[[], Callable[..., Any]] | None = None


Trainer = Callable[[Part, Params, int, str], Model]
"""From training rows, parameters, a seed and a device."""
