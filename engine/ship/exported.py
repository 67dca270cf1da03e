"""An exported folder, opened for scoring."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from engine.data.align import longest_silence
from engine.data.data_warnings import rows_beyond
from engine.data.model import Rows, Signal
from engine.data.names import same_unit
from engine.runtime.debounce import Debounce
from engine.runtime.monitor import Monitor
from engine.runtime.scorer import Scorer, read_manifest, read_whole_export
from engine.ship.export import FORMAT
from store.errors import UserError

_Level = Annotated[int, msgspec.Meta(ge=-(10**6), le=10**6)]


@dataclass(frozen=True)
class Manifest:
    format: int
    signals: tuple[Signal, ...]
    rate_hz: float | None
    threshold: Annotated[float, msgspec.Meta(ge=-1e308, le=1e308)] | None
    threads: Annotated[int, msgspec.Meta(ge=1, le=4096)]
    warnings: tuple[str, ...] = ()
    debounce: dict[str, _Level] = field(default_factory=dict)
    patience: list[Annotated[int, msgspec.Meta(ge=0)]] = field(default_factory=list)
    gap_s: Annotated[float, msgspec.Meta(gt=0)] | None = None
    training_range: tuple[list[float], list[float]] | None = None

    def check_units(self, found: tuple[Signal, ...], where: str) -> None:
        """A recording in mph would otherwise be scored as if it were in km/h."""
        for ours, theirs in zip(self.signals, found, strict=True):
            if not same_unit(ours.unit, theirs.unit):
                raise UserError(
                    f"{ours.name} is in {theirs.unit} in {where}, but the model was fitted on {ours.unit}.",
                    "Convert the signal, or correct its unit with --unit.",
                )


@dataclass
class Exported:
    """`notes` gathers what is to be said about the recordings that it scores."""

    manifest: Manifest
    monitor: Monitor
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [signal.name for signal in self.manifest.signals]

    @property
    def gap_s(self) -> float | None:
        """The silence that ends a segment, as it did in training."""
        return self.manifest.gap_s or (self.manifest.rate_hz and longest_silence(self.manifest.rate_hz))

    def rows_beyond(self, rows: Rows) -> NDArray[np.int64]:
        """Per signal, the rows that lie outside its training range, where the export has that."""
        if not self.manifest.training_range:
            return np.zeros(len(self.names), dtype=np.int64)
        low, high = np.array(self.manifest.training_range, dtype=np.float32)
        return rows_beyond(low, high, rows)


def open_export(folder: Path) -> Exported:
    """The monitor is ecolad's own copy: no code from the folder is run."""
    try:
        fields = read_manifest(folder)
        manifest = msgspec.convert(fields, Manifest)
        if manifest.format > FORMAT:
            raise UserError(f"{folder} was exported by a newer ecolad.", "Upgrade ecolad.")
        read_whole_export(folder)
        scorer, threshold = (
            Scorer.load(folder, threads=1),
            math.inf if manifest.threshold is None else manifest.threshold,
        )
        if not manifest.patience:
            # Format 1 does not say how slow a signal may be, so none is ever overdue.
            scorer.patience = np.full(scorer.signals, np.iinfo(np.int64).max)
        names = [signal.name for signal in manifest.signals]
        return Exported(manifest, Monitor(scorer, names, threshold, Debounce(**manifest.debounce)))
    except (msgspec.ValidationError, TypeError) as error:
        raise UserError(
            f"{folder / 'manifest.json'} is damaged: {error}.", "Export the run again."
        ) from error
    except ValueError as error:
        raise UserError(f"This is no sound export: {error}.", "Export the run again.") from error
