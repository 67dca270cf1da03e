"""Evaluates anomaly detectors down the ECoLAD compute ladder and selects among them. Start with `Study`."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# ONNX Runtime reads this as it is imported, and every import of it passes through this package.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from engine.api.study import Study
    from store.errors import UserError

__all__ = ["Study", "UserError"]
_HOMES = {"Study": "engine.api.study", "UserError": "store.errors"}


def __getattr__(name: str) -> Any:
    """On first use, so that `engine --help`, the app's first paint and the workers do not wait for it."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(_HOMES[name]), name)
