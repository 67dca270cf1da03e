"""`pyod:NAME`: any of pyod's detectors, fitted and scored by the library itself on standardised rows."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.model import Part, Rows
from engine.detectors.model import Model, Skip
from engine.detectors.registry import PYOD_PREFIX
from engine.detectors.scaler import Standardiser
from engine.detectors.spec import Params
from engine.runtime.check import differing
from engine.runtime.scorer import WindowScores
from engine.text import count, did_you_mean
from store.errors import UserError

_DETECTOR_CLASS = re.compile(r"^class ([A-Z]\w*)\(Base\w*Detector\)", re.MULTILINE)
# Base classes, and detectors of graphs, sound, text and images.
_NOT_FOR_ROWS = ("base", "pyg_", "audio", "embedding")
_CHUNK = 8192
_PROBES = 8
_COMPANY = 64
_ON_BATCH = "a row's score depends on its batch: {:.6g} among other rows and {:.6g} alone"
_ON_HISTORY = "a row's score depends on earlier calls: {:.6g} at first and {:.6g} later"


def check(name: str, params: Params) -> None:
    """Refuses an unknown class or parameter, a value that pyod rejects at once, or a missing dependency."""
    labels = inspect.signature(_build(name, params, seed=0, signals=2).fit).parameters.get("y")
    if labels and labels.default is labels.empty:
        raise UserError(f"pyod:{name} needs labelled training rows.", "Choose an unsupervised detector.")


def prepare(detector: str, params: Params) -> Callable[[Part, Params, int, str], Model]:
    name = detector.removeprefix(PYOD_PREFIX)
    warm_up(name, params)

    def fit(train: Part, params: Params, seed: int, device: str) -> Model:
        scores = fit_live(name, train, params, seed)

        def verified() -> WindowScores:
            verify(scores, train)
            return scores

        return Model(None, None, chunk=_CHUNK, live=verified)

    return fit


def warm_up(name: str, params: Params) -> None:
    """Pays for imports and just-in-time compilation, which are no part of training time."""
    rows = np.random.default_rng(0).normal(size=(128, 4)).astype(np.float32)
    # The user's parameters may not suit so few rows. A real fault shows again in the real fit.
    with suppress(Exception):
        fit_live(name, Part(rows), params, seed=0)(rows[:2])


def fit_live(name: str, train: Part, params: Params, seed: int) -> WindowScores:
    standardiser = Standardiser.of(train.rows)
    _find(name)  # Imports torch, if the detector needs it.
    # Some detectors take no seed and draw from the global generators.
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    detector = _build(name, params, seed, signals=train.rows.shape[1])
    with redirect_stdout(sys.stderr):
        detector.fit(standardiser(train.rows.astype(np.float64)))

    def scores(rows: Rows) -> NDArray[Any]:
        return np.ravel(detector.decision_function(standardiser(rows.astype(np.float64))))

    return scores


def verify(scores: WindowScores, train: Part) -> None:
    """Raises Skip unless training rows score the same alone, in any company and at any time."""

    def probe(rows: Rows) -> NDArray[Any]:
        try:
            with redirect_stdout(sys.stderr):
                return np.asarray(scores(rows))
        except Exception as error:  # pyod raises many kinds for a batch that it finds too small.
            raise Skip(f"it cannot score {count(len(rows), 'row')} at a time: {error}") from error

    batch = _probe_rows(train.rows)
    together = probe(batch)
    _require_equal(together, probe(batch), _ON_HISTORY)
    alone = np.concatenate([probe(row[None]) for row in batch[:_PROBES]])
    _require_equal(together[:_PROBES], alone, _ON_BATCH)
    _require_equal(probe(np.tile(batch[:_PROBES], (_PROBES, 1)))[:_PROBES], alone, _ON_BATCH)
    _require_equal(together, probe(batch), _ON_HISTORY)


def _require_equal(first: NDArray[Any], second: NDArray[Any], reason: str) -> None:
    if (differ := differing(second, first)).any():
        raise Skip(reason.format(first[differ][0], second[differ][0]))


def _probe_rows(rows: Rows) -> Rows:
    """The most extreme rows, whose scores a refit moves most, then rows from all over the recording."""
    extreme = np.argsort(-np.abs(Standardiser.of(rows)(rows)).max(axis=1))[: _PROBES // 2]
    spread = np.random.default_rng(0).integers(len(rows), size=_COMPANY)
    return rows[np.concatenate((extreme, spread))]


@cache
def _modules() -> dict[str, str]:
    """The module of each detector class. Reading the source avoids importing every optional dependency."""
    modules: dict[str, str] = {}
    for file in sorted(files("pyod.models").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".py") and not file.name.startswith(_NOT_FOR_ROWS):
            for name in _DETECTOR_CLASS.findall(file.read_text(encoding="utf-8")):
                modules.setdefault(name, f"pyod.models.{file.name.removesuffix('.py')}")
    return modules


def _find(name: str) -> Any:
    if name not in _modules():
        raise UserError(
            f"pyod has no detector {name!r} for rows of numbers.", did_you_mean(name, sorted(_modules()))
        )
    try:
        with redirect_stdout(sys.stderr):
            return getattr(importlib.import_module(_modules()[name]), name)
    except ImportError as error:
        raise _missing(name, error) from error


def _build(name: str, params: Params, seed: int, signals: int) -> Any:
    kind = _find(name)
    accepted = inspect.signature(kind).parameters
    given = {key: value for key, value in params.items() if key != "smooth"}
    if unknown := next((key for key in given if key not in accepted), None):
        raise UserError(
            f"pyod:{name} has no parameter {unknown!r}.", did_you_mean(unknown, [*accepted, "smooth"])
        )
    # Left alone, the neural ones would take a GPU while the run says that it was on the CPU.
    ours = {"random_state": seed, "n_features": signals, "device": "cpu"}
    try:
        return kind(**{key: value for key, value in ours.items() if key in accepted} | given)
    except ImportError as error:
        raise _missing(name, error) from error
    except (TypeError, ValueError, AssertionError) as error:
        raise UserError(f"pyod:{name} rejects its parameters: {error}.", "Change them with --set.") from error


def _missing(name: str, error: ImportError) -> UserError:
    return UserError(f"pyod:{name} needs a package that is not installed: {error}.", "Install it with pip.")
