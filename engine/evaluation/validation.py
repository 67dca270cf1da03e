"""Scores an entity's validation part: as it is, and with faults, which are injected if it has none."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from engine.data.inject import FaultPlan, inject
from engine.data.model import Event, Part
from engine.data.stored import load_part, validation_events_of
from engine.evaluation.scoring import PartScorer
from engine.evaluation.stored_model import StoredModel
from engine.ladder.holdout import with_lead_in, without_held_out
from engine.measure.alarms import Trace
from engine.runtime.scorer import Scorer, Scores
from store.blobs import Blobs
from store.records import Blob, EntityRecord

_SEED = 1
_ANOTHER_SCALE = 10


def validation_traces(
    scoring: PartScorer, model: StoredModel, entity: EntityRecord, blobs: Blobs, fewest_faults: int = 0
) -> tuple[Trace, Trace] | None:
    """With faults and without. None if the training part was too short to spare any rows."""
    if entity.validation_blob:
        healthy = scoring.score(load_part(blobs, entity.validation_blob))
        trace = Trace(healthy.scores, healthy.part.starts, validation_events_of(entity))
        if trace.events:
            return trace, trace
        copies, events = _injected(blobs, entity.validation_blob, False, entity.rate_hz, fewest_faults)
        return Trace(scoring.score_copies(healthy, copies).scores, copies.starts, events), trace
    train, history = load_part(blobs, entity.train_blob), model.fit.shape.history
    led_in, held = with_lead_in(train, history)
    if not (model.fit.has_holdout and held.any()):
        return None
    healthy, (copies, events) = (
        scoring.score(led_in),
        _injected(blobs, entity.train_blob, True, entity.rate_hz, fewest_faults),
    )
    count = len(copies.rows) // int(held.sum())
    tiled, all_held = Part.join(led_in.segments * count), np.tile(held, count)
    tiled.rows[all_held] = copies.rows
    faulty, own = scoring.score_copies(healthy, tiled).scores[all_held], healthy.scores[held]
    if Blob.HELD_OUT in model.fit.blobs and not model.backend.may_differ:
        low, high = without_held_out(train).ranges
        woken = np.convolve(((led_in.rows != low) & (low == high)).any(axis=1), np.ones(history + 1)) > 0
        _take_from_second_fit(own, blobs.arrays(model.fit.blobs[Blob.HELD_OUT])[0], woken[: len(held)][held])
    return Trace(faulty, copies.starts, events), Trace(own, copies.starts[: len(led_in.starts)])


def held_out_scores(scorer: Scorer, train: Part, history: int) -> Scores:
    """Of those held-out rows that have a score."""
    led_in, held = with_lead_in(train, history)
    scores = PartScorer(scorer).score(led_in).scores[held]
    return scores[~np.isnan(scores)]


def _take_from_second_fit(own: Scores, theirs: Scores, woken: NDArray[np.bool_]) -> None:
    """A model that saw the held-out rows scores them too low, so a fit that did not see them stands in.

    Where a signal has `woken` that is constant to that fit, or nearly so, it scores on another scale.
    Such a threshold would blind the shipped model, so there its own score stays.
    """
    scored = ~np.isnan(own)
    if len(theirs) == scored.sum():
        apart = woken[scored] | (np.abs(theirs) > _ANOTHER_SCALE * np.abs(own[scored]))
        own[scored] = np.where(apart, own[scored], theirs)


@lru_cache(maxsize=2)
def _injected(
    blobs: Blobs, name: str, held_out: bool, rate_hz: float | None, fewest: int
) -> tuple[Part, tuple[Event, ...]]:
    """The same faults for every model."""
    part = load_part(blobs, name)
    part = with_lead_in(part, 0)[0] if held_out else part
    faults = FaultPlan.for_part(part, rate_hz)
    return inject(part, _SEED, replace(faults, count=max(faults.count, fewest)))
