"""The ways to run a fitted model. Each public module here has a `BACKEND`, and nothing else names it."""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points

from engine.backends._base import Backend, Trained
from engine.detectors.plugins import load_entry
from engine.detectors.spec import Detector
from store.errors import UserError

__all__ = ["Backend", "Trained", "accepting", "every", "find", "is_default"]

ENTRY_POINT_GROUP = "ecolad.backends"


@cache
def every() -> dict[str, Backend]:
    modules = (module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    found: list[Backend] = [importlib.import_module(f"{__name__}.{name}").BACKEND for name in modules]
    own = {backend.name: backend for backend in found}
    added = (entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.name not in own)
    return own | {entry.name: load_entry(entry, Backend, "runtime") for entry in added}  # type: ignore[type-abstract]


def find(name: str) -> Backend:
    if name not in every():
        raise UserError(f"Unknown runtime {name!r}.", f"Choose from {', '.join(every())}.")
    return every()[name]


def accepting(detector: Detector) -> list[Backend]:
    """The backends that can take this detector's fits, its own default first."""
    found = [backend for backend in every().values() if backend.accepts(detector)]
    return sorted(found, key=lambda backend: backend.name != detector.runtimes[0])


@cache
def is_default(name: str) -> bool:
    """Whether labels can leave this runtime unsaid."""
    return name in every() and every()[name].is_default
