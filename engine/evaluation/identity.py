"""The ids of evaluations, which say when one can be reused."""

from engine.ladder.cells import EVALUATION_VERSION
from store.keys import key
from store.records import EntityRecord


def validation_id(artifact_id: str, entity: EntityRecord) -> str:
    """Nothing of the test part goes into it, so the entities of a fleet share one."""
    return key(
        artifact_id, EVALUATION_VERSION, entity.validation_blob, entity.validation_events, entity.rate_hz
    )


def evaluation_id(artifact_id: str, entity: EntityRecord) -> str:
    return key(validation_id(artifact_id, entity), entity.entity_hash, entity.healthy_blob, entity.events)
