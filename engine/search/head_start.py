"""What the ladder has already shown, of the parts that a search may look at."""

from dataclasses import dataclass
from statistics import fmean

from engine.detectors import registry
from engine.detectors.spec import Runtime
from engine.evaluation.identity import evaluation_id, validation_id
from engine.ladder.cells import Config
from engine.ladder.estimate import nominal_s
from engine.ladder.recipes import recipe_of
from engine.ladder.tiers import LADDER_SCALES
from engine.measure.budget import rows_per_unit
from engine.search.goal import Goal
from store import keys, reader
from store.file import StoreFile
from store.records import EntityRecord, Evaluation, Fit, Records

_FLOAT_BYTES, _INT8_BYTES = 3.5, 1.1
"""The least flash that a parameter takes."""


@dataclass(frozen=True)
class HeadStart:
    """`rungs` are in the order in which to try them.

    `merits` has those with a result, and `fits` are by recipe.
    """

    rungs: list[Config]
    merits: dict[Config, float]
    fits: dict[str, Fit]


def head_start(file: StoreFile, goal: Goal) -> HeadStart:
    """Records are found by what they were made from, so they are the same whatever the test part is."""
    rungs = [Config(name, scale=scale) for name in goal.detectors for scale in LADDER_SCALES]
    recipes = {
        rung: tuple(recipe_of(rung, 0, each, rung.changes_on(each)) for each in goal.entities)
        for rung in rungs
    }
    _, records = reader.progress(file, [], {recipe for own in recipes.values() for recipe in own})
    fits = {
        fit.recipe: fit
        for fit in sorted(records.fits.values(), key=lambda fit: -fit.threads)
        if all(map(file.blobs.sound, fit.blobs.values()))
    }
    merits, usable = dict[Config, float](), list[Config]()
    for rung in {own: rung for rung, own in reversed(recipes.items())}.values():
        own = [fits[recipe] for recipe in recipes[rung] if recipe in fits]
        if not (fitting := _within_flash(goal, rung, max((fit.parameters or 0 for fit in own), default=0))):
            continue
        found = [_merit(goal, records, fit, entity) for fit, entity in zip(own, goal.entities, strict=False)]
        if len(found) == len(goal.entities) and None not in found:
            merits[fitting] = fmean(each or 0 for each in found)
        usable.append(fitting)
    usable.sort(
        key=lambda rung: (rung not in merits, -merits.get(rung, 0), rung.scale, nominal_s(rung), rung)
    )
    return HeadStart(usable, merits, fits)


def _within_flash(goal: Goal, rung: Config, parameters: int) -> Config | None:
    """The rung, or its int8 where only that can fit."""
    if not goal.question.target or _FLOAT_BYTES * parameters <= (room := goal.question.most_flash):
        return rung
    quantisable = (
        Runtime.ONNX_INT8 in registry.find(rung.detector).runtimes and _INT8_BYTES * parameters <= room
    )
    return Config(rung.detector, scale=rung.scale, runtime=Runtime.ONNX_INT8.value) if quantisable else None


def _merit(goal: Goal, records: Records, fit: Fit, entity: EntityRecord) -> float | None:
    artifact_id = keys.artifact_id(fit.model_id, Runtime.ONNX)
    found = records.evaluations.get((evaluation_id if goal.by_labels else validation_id)(artifact_id, entity))
    if found and goal.by_labels:
        return getattr(found, goal.question.rank_by, found.auc_pr)
    return _caught(goal, found, entity) if found and found.curve else None


def _caught(goal: Goal, validation: Evaluation, entity: EntityRecord) -> float:
    """Under the budget, and over the whole curve, which tells more apart."""
    point = goal.question.alarm_setting.point_on(validation.curve, rows_per_unit(entity.rate_hz))
    return (point.caught if point else 0) + fmean(each.caught for each in validation.curve)
