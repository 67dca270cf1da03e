"""What `engine run` is asked for, checked and spread into cells."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from engine import backends
from engine.data.source import Source
from engine.detectors import registry
from engine.detectors.spec import Detector, Param
from engine.ladder.cells import Cell, Config, encode_overrides
from engine.ladder.scaling import baseline
from engine.ladder.tiers import CPU, LADDER_SCALES, SCALE, Tier, ladder, thread_cap, tier_of
from engine.mcu import targets
from store.errors import UserError

MAX_SEED = 2**31 - 1
DEFAULT_TIMEOUT_S = 3600.0
_LONGEST_TIMEOUT_S = 1e6


@dataclass(frozen=True)
class CellChoice:
    """Empty lists mean the defaults. `settings` are the `DETECTOR.PARAMETER=VALUE` of `--set`."""

    detectors: tuple[str, ...] = ()
    tiers: tuple[Tier, ...] = ()
    scales: tuple[float, ...] = ()
    threads: tuple[int, ...] = ()
    runtimes: tuple[str, ...] = ()
    seeds: tuple[int, ...] = ()
    entities: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()

    @property
    def may_use_gpu(self) -> bool:
        return Tier.GPU in self.tiers or not (self.tiers or self.scales or self.threads)

    def covers(self, cell: Cell) -> bool:
        """Whether a stored cell is among those named, where an empty list names all."""
        config = cell.config
        lists = self.detectors, self.tiers, self.scales, self.threads, self.runtimes, self.seeds
        own = config.detector, cell.tier, config.scale, config.threads, config.runtime, cell.seed
        return all(not named or value in named for named, value in zip(lists, own, strict=True))


@dataclass(frozen=True)
class Request:
    """Exact `cells`, or else the `choice`, on the `sources` or else on stored `datasets`.

    With neither it is for all the store's datasets, or for the demo if it has none. With `retime` it is
    for the stored runs among them, and for no new one. Each good run is then counted on the `targets`, unless
    its weights are over `most_flash`, or else over what any such part has.
    """

    sources: tuple[Source, ...] = ()
    name: str | None = None
    datasets: tuple[str, ...] = ()
    choice: CellChoice = field(default_factory=CellChoice)
    cells: tuple[Cell, ...] = ()
    retry: bool = False
    retime: bool = False
    timeout_s: float = DEFAULT_TIMEOUT_S
    scheduler: str | None = None
    targets: tuple[str, ...] = ()
    most_flash: float | None = None

    def __post_init__(self) -> None:
        for name in self.targets:
            targets.find(name)
        if not 0 < self.timeout_s <= _LONGEST_TIMEOUT_S:
            raise UserError(f"--timeout must be above 0 and at most {_LONGEST_TIMEOUT_S:,.0f} seconds.")
        if self.name is not None and (len(self.sources) != 1 or not self.name.strip()):
            raise UserError(
                "--name gives one dataset a name.", "Give it a word, and exactly one file or folder."
            )
        if self.sources and self.datasets:
            raise UserError("--dataset names what the store already has.", "Give it, or files to read.")


def configs(choice: CellChoice, cores: int, accelerator: str | None) -> dict[Config, Tier]:
    """Each configuration that the choice names on such a host, with its tier."""
    detectors = [registry.find(name) for name in choice.detectors or registry.DEFAULTS]
    variants, rungs = _overrides(choice.settings, detectors), _rungs(choice, cores, accelerator)
    asked = [backends.find(name) for name in choice.runtimes]
    for backend in asked:
        backend.check()
    found: dict[Config, Tier] = {}
    for detector in detectors:
        able = backends.accepting(detector)
        chosen = [backend for backend in asked if backend in able] if asked else able[:1]
        if not chosen and choice.detectors:
            raise UserError(
                f"{detector.name} has no runtime {', '.join(choice.runtimes)}.",
                f"Add {detector.runtimes[0]} to --runtimes, or leave {detector.name} out.",
            )
        accelerated = next((backend for backend in able if backend.accelerated), None)
        for backend, overrides, (tier, scale, threads) in product(chosen, variants[detector.name], rungs):
            device = CPU
            if tier is Tier.GPU and accelerator and accelerated:
                if not (backend.is_default or backend.accelerated):
                    continue
                device, backend = accelerator, backend if backend.accelerated else accelerated
            found.setdefault(Config(detector.name, overrides, scale, backend.name, threads, device), tier)
    if not found:
        raise UserError("No detector runs with these --runtimes on these tiers.", "See `engine detectors`.")
    return found


def entity_names(choice: CellChoice, entities: dict[str, list[str]]) -> dict[str, list[str]]:
    """Those of each dataset's entities that are chosen."""
    known = [name for names in entities.values() for name in names]
    # A name may itself hold a comma.
    wanted = [
        name
        for item in choice.entities
        for name in ([item] if item in known else map(str.strip, item.split(",")))
    ]
    for name in wanted:
        if name not in known:
            listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
            raise UserError(f"There is no entity {name!r}.", f"The entities are {listed}.")
    return {key: [name for name in names if not wanted or name in wanted] for key, names in entities.items()}


def cells(choice: CellChoice, chosen: dict[Config, Tier], entities: dict[str, list[str]]) -> list[Cell]:
    """`entities` holds the entity names of each dataset."""
    if not all(0 <= seed <= MAX_SEED for seed in choice.seeds):
        raise UserError(f"Seeds must lie between 0 and {MAX_SEED}.")
    return [
        Cell(dataset, entity, config, tier, seed)
        for dataset, names in entity_names(choice, entities).items()
        for config, tier in chosen.items()
        for seed in dict.fromkeys(choice.seeds or (0,))
        for entity in names
    ]


def _rungs(choice: CellChoice, cores: int, accelerator: str | None) -> list[tuple[Tier, float, int]]:
    if not (choice.scales or choice.threads):
        if Tier.GPU in choice.tiers and not accelerator:
            raise UserError(
                "The gpu tier needs CUDA or Apple MPS, and torch finds neither on this host.",
                "The top tier here is cpu-ref.",
            )
        return [(tier, SCALE[tier], thread_cap(tier, cores)) for tier in choice.tiers or ladder(accelerator)]
    if choice.tiers:
        raise UserError("--tiers sets the scale and the threads.", "Give it, or --scales and --threads.")
    for scale in choice.scales:
        if not 0 < scale <= 1:
            raise UserError(
                f"A scale must be above 0 and at most 1, not {scale:g}.", "Use --set to go larger."
            )
    for threads in choice.threads:
        if not 1 <= threads <= cores:
            raise UserError(f"Cannot cap at {threads} threads: this host has {cores} usable cores.")
    return [
        (tier_of(scale, threads, cores), float(scale), threads)
        for scale in choice.scales or LADDER_SCALES
        for threads in choice.threads or (1,)
    ]


def _overrides(settings: Sequence[str], detectors: Sequence[Detector]) -> dict[str, list[str]]:
    """Per detector, a variant for each combination of the values that its parameters are set to."""
    by_name = {detector.name: detector for detector in detectors}
    values: dict[str, dict[str, list[Any]]] = {name: {} for name in by_name}
    for setting in settings:
        target, equals, text = setting.partition("=")
        name, _, key = target.rpartition(".")
        if not (equals and key and (name or key == "smooth")):
            raise UserError(
                f"Cannot read --set {setting}.", "Write DETECTOR.PARAMETER=VALUE, as in hbos.bins=20."
            )
        if not (reached := list(_reached(target, detectors))):
            _value(registry.find(name) if name else detectors[0], key, text)
            raise UserError(f"--set {setting} is for a detector that is not run.", "Add it to --detectors.")
        for detector, key in reached:
            values[detector.name].setdefault(key, []).append(_value(detector, key, text))
    return {
        name: [_encoded(by_name[name], dict(zip(own, each, strict=True))) for each in product(*own.values())]
        for name, own in values.items()
    }


def _reached(target: str, detectors: Sequence[Detector]) -> Iterator[tuple[Detector, str]]:
    """`smooth` alone is for every detector, and a member's parameter is for its ensembles too."""
    for detector in detectors:
        if target.startswith(f"{detector.name}."):
            yield detector, target.removeprefix(f"{detector.name}.")
        elif any(param.name == target for param in detector.params):
            yield detector, target


def _encoded(detector: Detector, values: dict[str, Any]) -> str:
    """Without the values that are the default on every recording."""
    base = baseline(detector, values)
    for param in detector.params:
        if param.multiple_of and base[param.name] < base[param.multiple_of]:
            name = detector.name
            raise UserError(f"{name}.{param.name} must be at least {name}.{param.multiple_of}.")
    defaults = baseline(detector), baseline(detector, signals=1)
    changed = {
        key: value
        for key, value in values.items()
        if any(key not in default or value != default[key] for default in defaults)
    }
    registry.check_settings(detector, changed)
    return encode_overrides(changed)


def _value(detector: Detector, key: str, text: str) -> Any:
    words = {"true": True, "on": True, "false": False, "off": False, "none": None}
    try:
        value = words[text.lower()] if text.lower() in words else json.loads(text, parse_constant=str)
    except ValueError:
        value = text
    for param in detector.params:
        if param.name == key:
            return _checked(detector, param, value)
    if detector.name.startswith(registry.PYOD_PREFIX):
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
