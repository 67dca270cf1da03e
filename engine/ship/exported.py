"""An exported folder, opened for scoring."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from engine.data.model import Signal
from engine.data.names import same_unit
from engine.runtime.scorer import Scorer, read_manifest
from engine.ship.export import CODE, FORMAT
from store.errors import UserError


@dataclass(frozen=True)
class Manifest:
    format: int
    signals: tuple[Signal, ...]
    rate_hz: float | None
    threshold: Annotated[float, msgspec.Meta(ge=-1e308, le=1e308)] | None
    threads: Annotated[int, msgspec.Meta(ge=1, le=4096)]
    warnings: tuple[str, ...] = ()

    def check_units(self, found: tuple[Signal, ...], where: str) -> None:
        """A recording in mph would otherwise be scored as if it were in km/h."""
        for ours, theirs in zip(self.signals, found, strict=True):
            if not same_unit(ours.unit, theirs.unit):
                raise UserError(
                    f"{ours.name} is in {theirs.unit} in {where}, but the model was fitted on {ours.unit}.",
                    "Convert the signal, or correct its unit.",
                )


def open_export(folder: Path) -> tuple[Manifest, Scorer]:
    """The scorer is ecolad's own copy: no code from the folder is run."""
    try:
        manifest = msgspec.convert(read_manifest(folder, "vectors.npz", *CODE), Manifest)
        if manifest.format > FORMAT:
            raise UserError(f"{folder} was exported by a newer ecolad.", "Upgrade ecolad.")
        return manifest, Scorer.load(folder)
    except msgspec.ValidationError as error:
        raise UserError(
            f"{folder / 'manifest.json'} is damaged: {error}.", "Export the run again."
        ) from error
    except ValueError as error:
        raise UserError(f"This is no sound export: {error}.", "Export the run again.") from error
