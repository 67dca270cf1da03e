"""Gives whole recordings to training, validation and test, so that a model is judged on unseen drives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.data.align import Recording
from engine.data.entities import Training, joined, labelled_rows, with_faults
from engine.data.inject import FaultPlan
from engine.data.model import Entity
from engine.data.recordings import EntityRecordings
from engine.data.source import FEWEST_RECORDINGS, Fit, ReadOptions
from engine.text import count
from store.errors import UserError

TRAIN, VALIDATION, TEST = "train", "validation", "test"


def divide(
    recorded: Sequence[EntityRecordings], seed: int
) -> tuple[Training, list[EntityRecordings], dict[str, tuple[str, ...]]]:
    """Half train, and a quarter each validate and test. Gives the tests, and every name by its role."""
    total, recordings = len(recorded), [each.test for each in recorded]
    if total < FEWEST_RECORDINGS:
        raise UserError(
            f"--fit fleet needs at least {FEWEST_RECORDINGS} recordings, two to train and one each to "
            f"validate and test, and there {'is' if total == 1 else 'are'} {total} that can be used.",
            "Give more, or --fit pooled, which falls back on blocks of the same drives.",
        )
    if all(map(labelled_rows, recordings)):
        raise UserError(
            f"All {total} recordings have labelled faults, so --fit fleet has none to train on.",
            "Add healthy recordings, or give them as --train in place of --fit fleet.",
        )
    quarter = round(total / 4 + 1e-9)
    roles = _assign_roles(recordings, {TRAIN: total - 2 * quarter, TEST: quarter, VALIDATION: quarter}, seed)
    by_role = {
        role: [each for each, own in zip(recorded, roles, strict=True) if own == role]
        for role in (TRAIN, VALIDATION, TEST)
    }
    training = Training(*(tuple(each.test for each in by_role[role]) for role in (TRAIN, VALIDATION)))
    return (
        training,
        by_role[TEST],
        {role: tuple(each.files.name for each in own) for role, own in by_role.items()},
    )


def training_of(recordings: Sequence[Recording], seed: int) -> Training:
    """Of enough training recordings a third validate, as they would in a fleet."""
    if len(recordings) < FEWEST_RECORDINGS:
        return Training(tuple(recordings))
    third = round(len(recordings) / 3)
    # If every one has faults, the model has to learn from some of them.
    roles = _assign_roles(
        recordings,
        {TRAIN: len(recordings) - third, VALIDATION: third},
        seed,
        not all(map(labelled_rows, recordings)),
    )
    return Training(
        *(
            tuple(r for r, own in zip(recordings, roles, strict=True) if own == role)
            for role in (TRAIN, VALIDATION)
        )
    )


def _assign_roles(
    recordings: Sequence[Recording], wanted: Mapping[str, int], seed: int, keep_faults_out: bool = True
) -> list[str]:
    """A role for each.

    Those with faults take turns in the roles that are not training, if they are to be spared.
    """
    rng, judging = np.random.default_rng(seed), [role for role in wanted if role != TRAIN]
    faulty = [keep_faults_out and bool(labelled_rows(recording)) for recording in recordings]
    given = {role: len(range(at, sum(faulty), len(judging))) for at, role in enumerate(judging)}
    healthy, left = len(recordings) - sum(faulty), {}
    for role in judging:
        # One that has no recording yet gets one, before training gets its half.
        left[role] = min(max(0, wanted[role] - given[role]), max(not given[role], healthy - wanted[TRAIN]))
        healthy -= left[role]
    turns = {True: iter(_spread(given, rng)), False: iter(_spread(left | {TRAIN: healthy}, rng))}
    return [next(turns[has_faults]) for has_faults in faulty]


def _spread(counts: Mapping[str, int], rng: np.random.Generator) -> list[str]:
    """Each role's n-th falls at random in the n-th of its equal stretches, so every season has every role."""
    places = [((at + rng.random()) / total, role) for role, total in counts.items() for at in range(total)]
    return [role for _, role in sorted(places)]


def with_shared_faults(entities: Sequence[Entity], seed: int) -> list[Entity]:
    """The faults go to the test recordings by their lengths, and kinds take turns across all."""
    everything = joined([entity.test for entity in entities])
    faults, first, found = FaultPlan.for_part(everything, entities[0].rate_hz), 0, []
    for entity in entities:
        own = max(1, round(faults.count * len(entity.test.rows) / len(everything.rows)))
        found.append(with_faults(entity, seed, replace(faults, count=own, first=first)))
        first += own
    return found


def advice(recorded: Sequence[EntityRecordings], options: ReadOptions) -> list[str]:
    if (
        options.fit is Fit.FLEET
        or len(recorded) < FEWEST_RECORDINGS
        or any(each.train or each.files.benchmark for each in recorded)
    ):
        return []
    names = [{signal.name for signal in each.test.signals} for each in recorded]
    if not all(each.test.clock for each in recorded) or len(set.intersection(*names)) < 0.5 * max(
        map(len, names)
    ):
        return []
    return [
        f"These recordings look like {count(len(recorded), 'drive')} of one kind of vehicle. With --fit "
        "fleet, one model is judged on drives that it never saw, which is what makes a monitor ready."
    ]
