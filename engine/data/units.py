"""Names and units as they were meant: mended where an encoding garbled them, or as `--unit` gives them."""

from dataclasses import replace

from engine.data.model import Signal
from engine.data.names import matches, mended
from engine.data.samples import Samples
from engine.data.source import ReadOptions


def given_units(signal: Signal, options: ReadOptions) -> dict[str, str]:
    """By the items of `--unit` that are for this signal. The last one holds."""
    parted = ((item, *item.rpartition("=")[::2]) for item in options.unit)
    return {item: unit for item, pattern, unit in parted if matches(signal, pattern)}


def settle_units(samples: Samples, options: ReadOptions) -> None:
    taken = {channel.signal.name for channel in samples.channels}
    for at, channel in enumerate(samples.channels):
        found = channel.signal
        name = found.name if mended(found.name) in taken else mended(found.name)
        signal = Signal(name, mended(found.unit))
        for garbled, meant in ((found.name, name), (found.unit, signal.unit)):
            if garbled != meant:
                samples.note(f"'{garbled}' is garbled by its encoding, and read as '{meant}'.")
        for item, unit in given_units(signal, options).items():
            samples.used.add(f"unit {item}")
            if unit != signal.unit:
                samples.note(f"--unit puts {name} in {unit}; its values are unchanged.")
            signal = Signal(name, unit)
        if signal != found:
            taken.add(name)
            samples.channels[at] = replace(channel, signal=signal)
