"""Decodes one message's signals from many payloads at once, by cantools' definitions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from cantools.database.can import Message, Signal

_NOT_AVAILABLE = re.compile(
    r"\bsna\b|not.?avail|unavail|\bn/a\b|invalid|ung.{1,2}ltig|\binit\b|nicht.?verf", re.IGNORECASE
)
# For a state such as a gear these are values like any other.
_NOT_MEASURED = re.compile(
    r"error|fehler|\bfault|fail|defe[ck]t|reserv|undefined|unknown|\bsnv\b|not.?valid|no.?(signal|data|value)"
    r"|kein.?wert|\binit|\bn\.?a\b",
    re.IGNORECASE,
)


def means_missing(meaning: str, measured: bool) -> bool:
    """For the text of a code. A signal is `measured` if it has a unit or a scale."""
    text = meaning.replace("_", " ") if measured else meaning
    return bool(_NOT_AVAILABLE.search(text) or (measured and _NOT_MEASURED.search(text)))


def _first_bit(signal: "Signal") -> int:
    """Big-endian signals count bits from the most significant one of the first byte."""
    return signal.start if signal.byte_order == "little_endian" else signal.start ^ 7


def bytes_needed(signal: "Signal") -> int:
    return (_first_bit(signal) + signal.length + 7) // 8


def fits(signal: "Signal", message: "Message") -> bool:
    possible = signal.length in (16, 32, 64) if signal.is_float else 0 < signal.length <= 64
    return possible and _first_bit(signal) + signal.length <= 8 * message.length


def raw_values(signal: "Signal", data: NDArray[np.uint8]) -> NDArray[Any]:
    first, length = _first_bit(signal), signal.length
    bits = np.zeros(len(data), dtype=np.uint64)
    for byte in range(first // 8, (first + length + 7) // 8):
        shift = 8 * byte - first if signal.byte_order == "little_endian" else first + length - 8 * (byte + 1)
        column = data[:, byte].astype(np.uint64)
        bits |= column << np.uint64(shift) if shift >= 0 else column >> np.uint64(-shift)
    bits <<= np.uint64(64 - length)
    if signal.is_signed and not signal.is_float:
        return bits.view(np.int64) >> (64 - length)
    bits >>= np.uint64(64 - length)
    return bits.astype(f"u{length // 8}").view(f"f{length // 8}") if signal.is_float else bits


def physical_values(signal: "Signal", raw: NDArray[Any], j1939: bool) -> NDArray[np.float64]:
    """NaN where the code means "not available" and would otherwise pass for a measurement."""
    with np.errstate(invalid="ignore", over="ignore"):
        values: NDArray[np.float64] = raw.astype(np.float64) * signal.scale + signal.offset
    if signal.is_float:
        return values
    if signal.length >= 8:
        # In a short enumeration "invalid" is a state like any other.
        for code, meaning in (signal.choices or {}).items():
            if means_missing(str(meaning), bool(signal.unit) or signal.scale != 1):
                values[raw == code] = np.nan
    if not signal.is_signed:
        all_ones = raw == (1 << signal.length) - 1
        beyond = values > (-np.inf if signal.maximum is None else signal.maximum) + abs(signal.scale) / 2
        if j1939 and signal.length >= 8:
            # SAE J1939-71 reserves a top byte of FB to FF for errors and absent values.
            top = raw >> np.uint64(signal.length - 8)
            # A signal that ignores this, such as a counter, also passes through the values just below.
            uses_them = ((top >= 0xF0) & (top <= 0xFA)).any() and ((top == 0xFC) | (top == 0xFD)).any()
            values[all_ones | ((top > 0xFA) & (beyond | (not uses_them)))] = np.nan
        elif j1939 and signal.length > 1:
            values[all_ones] = np.nan
        elif signal.length >= 8 and signal.maximum is not None:
            values[all_ones & beyond] = np.nan
    return values


def carried(
    message: "Message", data: NDArray[np.uint8]
) -> Iterator[tuple["Signal", NDArray[np.bool_] | None]]:
    """Each signal that fits, with the frames that carry it: None for all, unless it is multiplexed."""
    signals = {signal.name: signal for signal in message.signals if fits(signal, message)}

    def frames_of(signal: "Signal", depth: int) -> NDArray[np.bool_] | None:
        ids = tuple(signal.multiplexer_ids or ())
        return selected(signal.multiplexer_signal or "", ids, depth) if ids else None

    @lru_cache(maxsize=16)
    def selected(name: str, ids: tuple[int, ...], depth: int) -> NDArray[np.bool_]:
        if (selector := signals.get(name)) is None or depth > len(signals):
            return np.zeros(len(data), dtype=np.bool_)
        chosen, outer = np.isin(raw_values(selector, data), ids), frames_of(selector, depth + 1)
        return chosen if outer is None else chosen & outer

    return ((signal, frames_of(signal, 0)) for signal in signals.values())


def claimed(message: "Message", data: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The frames whose multiplexer selects some signal."""
    found = np.zeros(len(data), dtype=np.bool_)
    for signal, rows in carried(message, data):
        if rows is not None and not signal.is_multiplexer:
            found |= rows
    return found
