"""Makes TSB-AD importable when it is installed with `pip install --no-deps TSB-AD`."""

import importlib
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np


class _SilentProgress:
    def __init__(self, items: Iterable[Any], **options: Any) -> None:
        self._items = items

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def set_description(self, *values: Any, **named: Any) -> None:
        pass

    set_postfix = set_description


def _stand_in(name: str, **members: Any) -> None:
    if name not in sys.modules and find_spec(name) is None:
        module = sys.modules[name] = ModuleType(name)
        module.__spec__ = ModuleSpec(name, None)
        vars(module).update(members)


def tsb_ad(module: str) -> ModuleType:
    """A module by its name within the package, such as `models.USAD`."""
    # TSB-AD still uses this alias, which NumPy 2 removed.
    vars(np).setdefault("Inf", np.inf)
    # It wants these two only to draw progress bars and print summaries.
    _stand_in("tqdm", tqdm=_SilentProgress)
    _stand_in("torchinfo")
    return importlib.import_module(f"TSB_AD.{module}")
