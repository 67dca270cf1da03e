"""What a search is to find, and what it may look at."""

from dataclasses import dataclass, replace
from functools import cached_property

from engine import codegen, text
from engine.data.source import Fit, LabelOrigin
from engine.detectors import registry
from engine.detectors.spec import Runtime
from engine.ladder.cells import EVALUATION_VERSION, detector_version, digest
from engine.ladder.holdout import held_out_count
from engine.runner.steps import Limits
from engine.selection.ecu import Ecu
from engine.selection.question import Mode, Question
from store.errors import UserError
from store.records import DatasetRecord, EntityRecord

_VERSION = 2
"""Raise this when trials are proposed or judged in another way."""
_MANY_ENTITIES, _MOST_SEARCHED = 4, 6
_FEWEST_HELD_OUT = 100


@dataclass(frozen=True)
class Goal:
    """A `random` search knows neither the ladder nor its own trials. It is there to be compared with."""

    dataset: DatasetRecord
    all_entities: list[EntityRecord]
    question: Question
    detectors: tuple[str, ...]
    seed: int
    random: bool = False

    def __post_init__(self) -> None:
        for detector in map(registry.find, self.detectors):
            if Runtime.ONNX not in detector.runtimes or detector.members:
                raise UserError(
                    f"A search cannot start from {detector.name}.",
                    "Name single detectors that have an ONNX graph: it forms ensembles of them itself.",
                )
        if not self.entities:
            raise UserError(
                f"{self.dataset.name} has no validation part: its training rows are too few to hold "
                f"{_FEWEST_HELD_OUT} out.",
                "Give a longer recording, or four or more with --fit fleet.",
            )

    @cached_property
    def by_labels(self) -> bool:
        """Whether it is a benchmark of many labelled entities, of which half can be given up."""
        own_models = (
            self.dataset.fit not in (Fit.FLEET, Fit.POOLED) and self.dataset.label_origin == LabelOrigin.GIVEN
        )
        return own_models and len(self._labelled) >= _MANY_ENTITIES

    @property
    def _labelled(self) -> list[EntityRecord]:
        return [entity for entity in self.all_entities if entity.anomaly_rate is not None]

    @cached_property
    def entities(self) -> list[EntityRecord]:
        """One for each model that a trial fits.

        Unless their labels are searched on, they have no test part.
        """
        if self.by_labels:
            return self._labelled[1 :: max(2, len(self._labelled) // _MOST_SEARCHED)][:_MOST_SEARCHED]
        models = {
            (entity.train_blob, entity.validation_blob): entity
            for entity in reversed(self.all_entities)
            if entity.validation_blob or held_out_count(entity.train_rows) >= _FEWEST_HELD_OUT
        }
        own = sorted(models.values(), key=lambda entity: entity.position)
        return list(map(_without_test, own[:: -(-len(own) // _MOST_SEARCHED) or 1]))

    @property
    def basis(self) -> str:
        if self.by_labels:
            return f"the labels of {len(self.entities)} of the {len(self.all_entities)} entities"
        first, several = (
            self.entities[0],
            f" of {text.count(len(self.entities), 'entity', 'entities')}" * (len(self.entities) > 1),
        )
        faults = "labelled" if first.validation_events not in (None, "[]") else "injected"
        return (
            f"{faults} faults in "
            f"{'the validation recordings' if first.validation_blob else 'held-out training rows'}{several}"
        )

    def limits_for(self, detector: str) -> Limits:
        question, ecu = self.question, self.question.ecu or Ecu()
        memory = question.limits["max_memory"]
        common = Limits(question.limits["max_delay"], memory and memory / ecu.streams)
        if question.target:
            return Limits(
                common.delay, common.memory_bytes, None, None, question.target.name, question.most_flash,
                question.most_cycles, ecu.cycles_per_instruction,
            )  # fmt: skip
        slowdown, rate = ecu.slowdown_of(detector), question.tau * ecu.streams / ecu.cpu_share
        latency_us = 1e6 / rate / slowdown.latency if question.mode is Mode.STREAM else None
        return Limits(common.delay, common.memory_bytes, latency_us, rate * slowdown.batch)

    @cached_property
    def search_id(self) -> str:
        question = self.question
        seen = [
            (entity.train_blob, entity.validation_blob, entity.validation_events, entity.entity_hash)
            for entity in self.entities
        ]
        limits = [repr(self.limits_for(name)) + detector_version(name) for name in self.detectors]
        asked = question.rank_by, repr(question.alarm_setting), "" if question.target else question.host
        versions = _VERSION, EVALUATION_VERSION, question.target and codegen.VERSION
        return digest(
            versions, self.dataset.name, seen, self.detectors, limits, asked, self.seed, self.random
        )


def _without_test(entity: EntityRecord) -> EntityRecord:
    return replace(
        entity, entity_hash="", events=None, n_events=0, anomaly_rate=None, test_rows=0, test_blob="",
        healthy_blob=None, times_blob=None, beyond_training={}, longest_holds=(), gap_s=None,
    )  # fmt: skip
