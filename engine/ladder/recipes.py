"""What a fit is made of, which says when a stored one can be used again."""

import json

from engine import backends
from engine.detectors import registry
from engine.ladder.cells import Config, detector_version, holds_out
from engine.ladder.scaling import final_params
from store import keys
from store.records import Change, EntityRecord


def recipe_of(config: Config, seed: int, entity: EntityRecord, changes: list[Change]) -> str:
    # A model that is fitted anew wherever it is loaded comes out the same only under the same cap.
    device = config.device if backends.find(config.runtime).saved else f"{config.device} {config.threads}"
    version = detector_version(config.detector)
    if registry.find(config.detector).members:
        version += f" scaled on {entity.validation_blob}"
    return keys.recipe(entity, config.detector, version, json.dumps(final_params(changes)), seed, device)


def sources_of(whole: Config, entity: EntityRecord) -> list[Config]:
    """A member that has learnt from the held-out rows would spoil the threshold that is set on them."""
    spares = holds_out(whole.detector, entity)
    return [config for config in whole.made_from if holds_out(config.detector, entity) == spares]
