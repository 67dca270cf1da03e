"""The ids of records. The migration from format 1 derives the same ones in SQL."""

import hashlib

from store.records import EntityRecord


def key(*parts: object) -> str:
    return hashlib.sha256("|".join(map(str, parts)).encode()).hexdigest()[:16]


def recipe(entity: EntityRecord, detector: str, version: str, params: str, seed: int, device: str) -> str:
    """Without a validation part of its own, an entity holds some of its training rows out."""
    rows = entity.train_blob + (" whole" if entity.validation_blob else "")
    return key(rows, detector, version, params, seed, device)


def artifact_id(model_id: str, backend: str) -> str:
    return key(model_id, backend)
