"""An MDF channel's physical values, without the codes that its value table calls no measurement."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.data.bus.signals import means_missing

# The conversions that give a text for some or all codes, in MDF 4 and in MDF 3.
_VALUE_TABLES = {"v4_blocks": (7, 8), "v2_v3_blocks": (11, 12)}
# Among a few states "invalid" is one like any other, and a decoded file stores even a flag in a byte.
_LEAST_RESERVED = 127


def _is_table(conversion: Any) -> bool:
    return conversion.conversion_type in _VALUE_TABLES[type(conversion).__module__.rpartition(".")[2]]


def _scaled(conversion: Any, codes: NDArray[Any]) -> NDArray[np.float64]:
    """What the table's other codes are scaled by also applies to a named one, such as 0 for standstill."""
    default: Any = (getattr(conversion, "referenced_blocks", None) or {}).get("default_addr")
    if hasattr(default, "convert") and not _is_table(default):
        codes = default.convert(codes)
    return np.asarray(codes, dtype=np.float64)


def physical(channel: Any) -> tuple[NDArray[Any], int]:
    """For a channel of raw samples: its values, and how many are NaN for meaning "not available"."""
    raw, conversion = channel.samples, channel.conversion
    if conversion is None or raw.ndim != 1 or raw.dtype.names:
        return raw, 0
    if not _is_table(conversion) or raw.dtype.kind not in "biuf":
        return conversion.convert(raw, ignore_value2text_conversions=True), 0
    codes, places = np.unique(raw, return_inverse=True)
    meanings = conversion.convert(codes, as_object=True).tolist()
    values = _scaled(conversion, codes)
    measured = bool(channel.unit) or not np.array_equal(values, codes)
    for at, meaning in enumerate(meanings):
        if not isinstance(meaning, bytes | str):
            values[at] = meaning
        elif measured or not 0 <= codes[at] < _LEAST_RESERVED:
            text = meaning.decode("latin-1") if isinstance(meaning, bytes) else meaning
            values[at] = np.nan if means_missing(text, measured) else values[at]
    return values[places], int(np.isnan(values)[places].sum())
