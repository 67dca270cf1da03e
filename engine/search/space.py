"""The values that a search may give a detector's parameters, and the configuration that they make."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from engine.detectors import registry
from engine.detectors.ensemble.catalogue import JOIN
from engine.detectors.spec import SHORTEST_WINDOW, Param, Runtime, of_member, smooth
from engine.ladder.cells import Config, encode_overrides
from engine.ladder.scaling import baseline, final_params
from store.records import EntityRecord

Values = dict[str, Any]
"""`lead` and `partner` are detectors, whose parameters have their names in front.

The rest is for the whole.
"""
LEAD, PARTNER, INT8, SMOOTH, ALONE = "lead", "partner", "int8", "smooth", ""


def distribution(
    param: Param, about: float | None = None, factor: float = math.inf
) -> BaseDistribution | None:
    """Of its declared values, those within this `factor` of the one it is `about`.

    None if it is fixed.
    """
    if param.choices:
        return CategoricalDistribution(param.choices)
    least = SHORTEST_WINDOW if param.role == "window" else 0
    span = param.span or (param.role and (max(least, param.default / 8), 2 * param.default))
    if not span:
        return None
    low, high = max(span[0], param.minimum), min(span[1], param.maximum)
    if about:
        about = min(max(about, low), high)
        low, high = max(low, about / factor), min(high, about * factor)
    if isinstance(param.default, int):
        return IntDistribution(math.floor(low), math.ceil(high), log=low >= 1)
    return FloatDistribution(low, high, log=low > 0)


def distributions(
    names: Sequence[str], about: Mapping[str, Any], factor: float
) -> dict[str, BaseDistribution]:
    """Of the parameters of these detectors, and of the smoothing."""
    params = {
        f"{name}.{param.name}": param
        for name in names
        for param in registry.find(name).params
        if param.name != SMOOTH
    }
    found = {key: distribution(param, about.get(key), factor) for key, param in params.items()}
    found[SMOOTH] = distribution(smooth(), about.get(SMOOTH), factor**2)
    return {key: each for key, each in found.items() if each}


def members_of(values: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(name for name in (values[LEAD], values[PARTNER]) if name != ALONE))


def can_quantise(names: Sequence[str]) -> bool:
    return any(Runtime.ONNX_INT8 in registry.find(name).runtimes for name in names)


def config_of(values: Mapping[str, Any], entity: EntityRecord) -> Config:
    """With the values repaired for the entity, and without those that are the default."""
    names = members_of(values)
    detector = registry.find(JOIN.join(names))
    own = dict(values) if detector.members else of_member(detector, values) | {SMOOTH: values.get(SMOOTH, 1)}
    chosen = {param.name: _rounded(own[param.name]) for param in detector.params if param.name in own}
    for param in detector.params:
        if param.multiple_of and param.name in chosen:
            chosen[param.name] = max(chosen[param.name], (baseline(detector) | chosen)[param.multiple_of])
    final = final_params(Config(detector.name, encode_overrides(chosen)).changes_on(entity))
    usual = final_params(Config(detector.name).changes_on(entity))
    runtime = Runtime.ONNX_INT8 if values.get(INT8) and can_quantise(names) else Runtime.ONNX
    overrides = {name: final[name] for name in chosen if final[name] != usual[name]}
    return Config(detector.name, encode_overrides(overrides), runtime=runtime.value)


def values_of(config: Config, entity: EntityRecord) -> Values:
    detector, params = registry.find(config.detector), final_params(config.changes_on(entity))
    lead, *partner = [member.name for member in detector.members] or [detector.name]
    named = {
        name if detector.members or name == SMOOTH else f"{lead}.{name}": value
        for name, value in params.items()
    }
    return named | {
        LEAD: lead,
        PARTNER: next(iter(partner), ALONE),
        INT8: config.runtime == Runtime.ONNX_INT8,
    }


def _rounded(value: Any) -> Any:
    return float(f"{value:.2g}") if isinstance(value, float) else value
