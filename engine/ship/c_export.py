"""The C of an export: the monitor, checked in the emulator as it is written, and its self-test."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine import text
from engine.codegen.c_text import functions_for, render
from engine.codegen.monitor import DEFAULT_PREFIX, Settings, check_prefix
from engine.data.stored import load_part
from engine.detectors.model import Skip
from engine.evaluation.firmware import Firmware
from engine.evaluation.stored_model import StoredModel
from engine.mcu import targets, toolchain
from engine.mcu.counting import Figures
from engine.mcu.emulator import EmulationError
from engine.mcu.vectors import EITHER
from engine.results.runs import scores_of
from store import reader
from store.errors import UserError
from store.file import StoreFile
from store.reader import RunRecords
from store.records import Status

_USUAL_TARGET = targets.TARGETS["cortex-m4f"]
_ROUGH = (
    "How often the signal is named first was measured in Python, and does not hold for the C, which suspects "
    "the signal that jumped most, or parted most from its partners."
)


@dataclass(frozen=True)
class CRequest:
    prefix: str | None = None
    targets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_prefix(DEFAULT_PREFIX if self.prefix is None else self.prefix)
        for name in self.targets:
            targets.find(name)
        toolchain.require()


def c_files(
    file: StoreFile, found: RunRecords, settings: Settings, request: CRequest, manifest: dict[str, Any]
) -> dict[str, bytes]:
    """Also adds what was counted to the manifest."""
    run, prefix = found.run, request.prefix or DEFAULT_PREFIX
    rows, scores = load_part(file.blobs, found.entity.test_blob), scores_of(file.blobs, found)
    try:
        firmware = Firmware(StoredModel.of(found), file.blobs, replace(settings, prefix=prefix), rows, scores)
    except Skip as error:
        raise UserError(f"Run {run.run_id} has no C: {error}.", "Export it without --c.") from error
    if firmware.program.rough_suspects:
        manifest["warnings"].append(_ROUGH)
    firmware.settings = replace(firmware.settings, about=_about(manifest))
    stored = reader.firmware_costs(file, run)
    names = (
        request.targets
        or [cost.target for cost in stored if cost.status is Status.OK]
        or [_USUAL_TARGET.name]
    )
    counted = {}
    for name in names:
        try:
            counted[name] = firmware.measure(targets.find(name))
        except (toolchain.BuildError, EmulationError, Skip) as error:
            raise UserError(
                f"The C of run {run.run_id} fails on {name}: {error}.", "Nothing was written."
            ) from error
    manifest["c"] = {
        "prefix": prefix,
        "toolchain": toolchain.name(),
        "targets": {name: vars(figures) for name, figures in counted.items()},
    }
    files = firmware.files | {"selftest.c": selftest(firmware, run.run_id, counted)}
    return {name: content.encode() for name, content in files.items()}


def selftest(firmware: Firmware, run_id: str, counted: dict[str, Figures]) -> str:
    vectors, prefix = firmware.vectors, firmware.settings.prefix
    ready = ~np.isnan(vectors.scores)
    with np.errstate(over="ignore"):
        bounds = np.float32(
            np.where(ready, [vectors.scores - vectors.slack, vectors.scores + vectors.slack], 0)
        )
    flags = {
        "AFTER_GAP": np.isin(np.arange(len(ready)), vectors.part.starts),
        "READY": ready,
        "ALARM": vectors.alarms == 1,
        "NEAR_THRESHOLD": vectors.alarms == EITHER,
    }
    return render(
        "selftest.c", prefix=prefix, PREFIX=prefix.upper(), run_id=run_id, rows=vectors.part.rows,
        bounds=np.transpose(bounds),
        flag_names=list(flags), flags=np.packbits(list(flags.values()), axis=0, bitorder="little")[0],
        counted=[(targets.find(name), figures) for name, figures in counted.items()],
        functions=functions_for("FLOAT_INF"),
    ) + "\n"  # fmt: skip


def _about(manifest: dict[str, Any]) -> list[str]:
    origin, alarms = manifest["provenance"], manifest["alarms"]
    params = ", ".join(f"{name} = {value}" for name, value in manifest["params"].items())
    return [
        f"Detector: {manifest['detector']} ({params}), as {manifest['runtime']}.",
        f"Trained on: {origin['dataset']} ({origin['source']}), and judged on "
        f"{text.count(len(origin['entities']), 'entity', 'entities')}.",
        f"Run: {origin['run_id']}, seed {origin['seed']}; {origin['versions']}.",
        f"Readiness: {manifest['readiness']}. {alarms['summary'] if alarms else ''}",
        *manifest["warnings"],
    ]
