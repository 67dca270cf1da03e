"""Checks what `engine run` was asked for, and spreads it into cells."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.detectors import registry
from engine.detectors.spec import Detector, Param, Runtime
from engine.ladder.cells import Cell, Config, encode_overrides
from engine.ladder.scaling import baseline
from engine.ladder.tiers import CPU, LADDER_SCALES, SCALE, Tier, ladder, thread_cap, tier_of
from store.errors import UserError

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Request:
    """Empty lists mean the defaults. `settings` are the `DETECTOR.PARAMETER=VALUE` of `--set`."""

    detectors: tuple[str, ...] = ()
    tiers: tuple[Tier, ...] = ()
    scales: tuple[float, ...] = ()
    threads: tuple[int, ...] = ()
    runtimes: tuple[Runtime, ...] = ()
    seeds: tuple[int, ...] = (0,)
    entities: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()

    @property
    def may_use_gpu(self) -> bool:
        return Tier.GPU in self.tiers or not (self.tiers or self.scales or self.threads)


def configs(request: Request, cores: int, accelerator: str | None) -> dict[Config, Tier]:
    """Each configuration that the request names on such a host, with its tier."""
    detectors = [registry.find(name) for name in request.detectors or registry.DEFAULTS]
    overrides = _overrides(request.settings, detectors)
    rungs = _rungs(request, cores, accelerator)
    found: dict[Config, Tier] = {}
    for detector in detectors:
        runtimes = [runtime for runtime in request.runtimes if runtime in detector.runtimes]
        if request.runtimes and not runtimes and request.detectors:
            raise UserError(
                f"{detector.name} has no runtime {', '.join(request.runtimes)}.",
                f"Add {detector.runtimes[0]} to --runtimes, or leave {detector.name} out.",
            )
        for runtime in runtimes if request.runtimes else detector.runtimes[:1]:
            for tier, scale, threads in rungs:
                device, used = CPU, runtime
                if tier is Tier.GPU and accelerator and Runtime.TORCH in detector.runtimes:
                    if runtime is Runtime.ONNX_INT8:
                        continue
                    device, used = accelerator, Runtime.TORCH
                config = Config(detector.name, overrides[detector.name], scale, used.value, threads, device)
                found.setdefault(config, tier)
    if not found:
        raise UserError("No detector runs with these --runtimes on these tiers.", "See `engine detectors`.")
    return found


def cells(request: Request, chosen: dict[Config, Tier], entities: dict[str, list[str]]) -> list[Cell]:
    """`entities` holds the entity names of each dataset."""
    known = [name for names in entities.values() for name in names]
    # A name may itself hold a comma.
    wanted = [
        name
        for item in request.entities
        for name in ([item] if item in known else map(str.strip, item.split(",")))
    ]
    for name in wanted:
        if name not in known:
            listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
            raise UserError(f"There is no entity {name!r}.", f"The entities are {listed}.")
    if not all(0 <= seed <= MAX_SEED for seed in request.seeds):
        raise UserError(f"Seeds must lie between 0 and {MAX_SEED}.")
    return [
        Cell(dataset, entity, config, tier, seed)
        for dataset, names in entities.items()
        for config, tier in chosen.items()
        for seed in dict.fromkeys(request.seeds)
        for entity in names
        if not wanted or entity in wanted
    ]


def _rungs(request: Request, cores: int, accelerator: str | None) -> list[tuple[Tier, float, int]]:
    if not (request.scales or request.threads):
        if Tier.GPU in request.tiers and not accelerator:
            raise UserError(
                "The gpu tier needs CUDA or Apple MPS, and torch finds neither on this host.",
                "The top tier here is cpu-ref.",
            )
        return [(tier, SCALE[tier], thread_cap(tier, cores)) for tier in request.tiers or ladder(accelerator)]
    if request.tiers:
        raise UserError("--tiers sets the scale and the threads.", "Give it, or --scales and --threads.")
    for scale in request.scales:
        if not 0 < scale <= 1:
            raise UserError(
                f"A scale must be above 0 and at most 1, not {scale:g}.", "Use --set to go larger."
            )
    for threads in request.threads:
        if not 1 <= threads <= cores:
            raise UserError(f"Cannot cap at {threads} threads: this host has {cores} usable cores.")
    return [
        (tier_of(scale, threads, cores), float(scale), threads)
        for scale in request.scales or LADDER_SCALES
        for threads in request.threads or (1,)
    ]


def _overrides(settings: Sequence[str], detectors: Sequence[Detector]) -> dict[str, str]:
    by_name = {detector.name: detector for detector in detectors}
    values: dict[str, dict[str, Any]] = {name: {} for name in by_name}
    for setting in settings:
        target, equals, text = setting.partition("=")
        name, _, key = target.rpartition(".")
        if not (equals and name and key):
            raise UserError(
                f"Cannot read --set {setting}.", "Write DETECTOR.PARAMETER=VALUE, as in hbos.bins=20."
            )
        detector = registry.find(name)
        if name not in by_name:
            raise UserError(f"--set {setting} is for a detector that is not run.", "Add it to --detectors.")
        values[name][key] = _value(detector, key, text)
    encoded = {}
    for name, detector in by_name.items():
        defaults, base = baseline(detector), baseline(detector, values[name])
        for param in detector.params:
            if param.multiple_of and base[param.name] < base[param.multiple_of]:
                raise UserError(f"{name}.{param.name} must be at least {name}.{param.multiple_of}.")
        changed = {key: value for key, value in base.items() if key not in defaults or value != defaults[key]}
        encoded[name] = encode_overrides(changed)
    return encoded


def _value(detector: Detector, key: str, text: str) -> Any:
    words = {"true": True, "on": True, "false": False, "off": False, "none": None}
    try:
        value = words[text.lower()] if text.lower() in words else json.loads(text, parse_constant=str)
    except ValueError:
        value = text
    for param in detector.params:
        if param.name == key:
            return _checked(detector, param, value)
    if Runtime.PYOD in detector.runtimes:
        return value
    listed = ", ".join(param.name for param in detector.params)
    raise UserError(f"{detector.name} has no parameter {key!r}.", f"It has {listed}.")


def _checked(detector: Detector, param: Param, value: Any) -> Any:
    name, kind = f"{detector.name}.{param.name}", type(param.default)
    if kind is bool:
        if value not in (True, False):
            raise UserError(f"{name} is true or false, not {value!r}.")
        return bool(value)
    is_number = type(value) in (int, float) and param.minimum <= value <= param.maximum
    if not is_number or (kind is int and value != math.floor(value)):
        noun = "a whole number" if kind is int else "a number"
        raise UserError(
            f"{name} must be {noun} from {param.minimum:g} to {param.maximum:,.10g}, not {value!r}."
        )
    return kind(value)
