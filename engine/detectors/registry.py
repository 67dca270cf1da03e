"""Every detector by name: the built-in ones, `pyod:NAME`, those of other packages, and `a+b`."""

import importlib
from functools import cache
from importlib.metadata import entry_points

from engine.detectors.classical.catalogue import CLASSICAL
from engine.detectors.ensemble.catalogue import JOIN, ensemble_of
from engine.detectors.model import Trainer
from engine.detectors.neural.catalogue import NETWORKS
from engine.detectors.observer.catalogue import OBSERVER
from engine.detectors.paano.catalogue import PAANO
from engine.detectors.plugins import load_entry
from engine.detectors.spec import Detector, Params, Runtime
from engine.text import did_you_mean
from store.errors import UserError

ENTRY_POINT_GROUP = "ecolad.detectors"
PYOD_PREFIX = "pyod:"
BUILT_IN = {detector.name: detector for detector in (*CLASSICAL, OBSERVER, *NETWORKS, *PAANO)}
DEFAULTS = tuple(name for name, detector in BUILT_IN.items() if detector.default)


@cache
def names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names - BUILT_IN.keys())]


@cache
def is_installed(name: str) -> bool:
    if name in BUILT_IN or name.startswith(PYOD_PREFIX) or name in names():
        return True
    return JOIN in name and all(map(is_installed, name.split(JOIN)))


@cache
def find(name: str) -> Detector:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if JOIN in name and name not in names():
        return ensemble_of([find(member) for member in name.split(JOIN)])
    if name.startswith(PYOD_PREFIX):
        summary = f"pyod's {name.removeprefix(PYOD_PREFIX)}, scored by the library itself"
        return Detector(
            name,
            summary,
            "engine.detectors.pyod_adapter",
            runtimes=(Runtime.PYOD,),
            version=2,
            cost=8,
            refit=True,
        )
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        return load_entry(entry, Detector, "detector")
    raise UserError(f"Unknown detector {name!r}.", did_you_mean(name, [*names(), f"{PYOD_PREFIX}NAME"]))


def trainer(detector: Detector, params: Params) -> Trainer:
    """The detector's `fit`, with its libraries loaded."""
    module = importlib.import_module(detector.module)
    fit: Trainer = module.prepare(detector.name, params) if hasattr(module, "prepare") else module.fit
    return fit


def check_settings(detector: Detector, overrides: Params) -> None:
    """Lets a detector that passes its parameters on to a library refuse them before any work starts."""
    if detector.name.startswith(PYOD_PREFIX):
        importlib.import_module(detector.module).check(detector.name.removeprefix(PYOD_PREFIX), overrides)
