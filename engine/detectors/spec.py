"""How a detector describes itself. Planning and the app read this, so it imports nothing heavy."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Params = Mapping[str, Any]
SHORTEST_WINDOW = 8
"""Neither the ladder nor a search goes below it."""


class Role(StrEnum):
    WORK = "work"
    WIDTH = "width"
    HEADS = "heads"
    DEPTH = "depth"
    WINDOW = "window"


class Runtime(StrEnum):
    """What a detector can declare that its fits are good for. A backend decides by these what it takes."""

    ONNX = "onnx"
    ONNX_INT8 = "onnx-int8"
    TORCH = "torch"
    PYOD = "pyod"


@dataclass(frozen=True)
class Param:
    """A parameter that `--set` reaches. It has the type of its default, and scales only with a role.

    `minimum` and `maximum` bound what users may set, and scaling is repaired up to `minimum`.
    The other constraints are repaired too: `multiple_of` names a parameter with the role `heads`;
    `below` and `at_most` name earlier parameters or the data's `rows` or `signals`.
    `one_signal` replaces the default on a recording with a single signal.
    A search tries the `choices`, or any value within the `span`. Without either it tries a parameter with a
    role from an eighth of its default to twice that, and leaves any other alone.
    """

    name: str
    default: int | float | bool
    help: str
    role: Role | None = None
    minimum: float = 1
    maximum: float = 1_000_000
    multiple_of: str | None = None
    below: str | None = None
    at_most: str | None = None
    one_signal: int | None = None
    span: tuple[float, float] | None = None
    choices: tuple[int | float | bool, ...] = ()


def smooth() -> Param:
    return Param("smooth", 1, "trailing mean over this many scores; 1 is off", maximum=10_000, span=(1, 32))


@dataclass(frozen=True)
class Detector:
    """A registry entry. `module` has `fit(train, params, seed, device) -> Model`.

    A module that serves many detectors has `prepare(name, params)` instead, which gives that function.
    A module with the `torch` runtime also has `restore(weights, params) -> torch.nn.Module`.
    Raise `version` whenever scores change, so that stored runs are not reused. `cost` is a rough
    number of seconds for the demo at s = 1 on one thread; it orders the cells and seeds the estimate.
    With `refit`, fits are cheap and alike from one sample to the next, so the shipped model uses all
    training rows and a second fit gives the held-out scores for the alarm threshold.
    A `serial` fit gains little from threads. It gets one under any cap, so several run side by side.
    An ensemble has `members`, whose parameters it has under their names, as in `paano.window`.
    """

    name: str
    summary: str
    module: str
    params: tuple[Param, ...] = (smooth(),)
    runtimes: tuple[Runtime, ...] = (Runtime.ONNX,)
    version: int = 1
    cost: float = 1.0
    default: bool = False
    refit: bool = False
    min_signals: int = 1
    serial: bool = False
    members: tuple[Detector, ...] = ()


def of_member(member: Detector, params: Params) -> dict[str, Any]:
    """Those of an ensemble's parameters that are this member's, under their own names."""
    prefix = f"{member.name}."
    return {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}


NEURAL = (Runtime.ONNX, Runtime.ONNX_INT8, Runtime.TORCH)
