"""A stored model as a monitor in C, with its test vectors and its cost on a target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from engine import codegen, text
from engine.codegen.monitor import Settings, monitor_files
from engine.codegen.program import Program
from engine.data.model import Part
from engine.data.stored import signals_of
from engine.detectors.model import Skip
from engine.evaluation.stored_model import StoredModel
from engine.mcu import toolchain
from engine.mcu.counting import Bench, Figures
from engine.mcu.emulator import EmulationError
from engine.mcu.targets import Target
from engine.mcu.vectors import Vectors, vectors_for
from engine.runtime.debounce import Debounce
from engine.runtime.scorer import PATIENCE_ROWS, Scores
from store.blobs import Blobs
from store.records import Alarms, EntityRecord, FirmwareCost, Status


def patience_of(entities: Sequence[EntityRecord]) -> list[int]:
    """Twice as long as a signal ever went without a sample, and at least a second."""
    least = max(PATIENCE_ROWS, round(entities[0].rate_hz or 0))
    holds = zip(*(each.longest_holds or [0] * each.n_signals for each in entities), strict=True)
    return [max(least, 2 * max(own)) for own in holds]


def settings_of(model: StoredModel, entities: Sequence[EntityRecord], point: Alarms | None) -> Settings:
    """For a model that serves these entities, and alarms as at this point."""
    alarms = (point.threshold, Debounce(*point.debounce)) if point else (None, Debounce())
    return Settings(
        signals_of(model.entity), model.fit.shape, patience_of(entities), model.entity.rate_hz, *alarms
    )


class Firmware:
    """Its vectors are from the `rows`, which have these `scores`. Raises Skip if the model can have no C."""

    def __init__(
        self, model: StoredModel, blobs: Blobs, settings: Settings, rows: Part, scores: Scores
    ) -> None:
        trained = model.trained(blobs)
        if not (graph := model.backend.ship(trained).get("model.onnx")):
            raise Skip(f"the runtime {model.runtime} has no graph to generate C from")
        self.settings, self.program = (
            settings,
            Program(graph, model.fit.shape.window, model.state(blobs), trained.rows),
        )
        self._vectors = partial(vectors_for, graph, self.program, settings, rows, scores)

    @cached_property
    def files(self) -> dict[str, str]:
        return monitor_files(self.program, self.settings)

    @cached_property
    def vectors(self) -> Vectors:
        return self._vectors()

    def measure(self, target: Target) -> Figures:
        """Raises BuildError or EmulationError."""
        bench = Bench.of(target, self.files, self.settings.prefix, self.program.signals, self.program.work)
        return bench.measure(self.vectors)

    def cost(self, artifact_id: str, target: Target, most_flash: float | None = None) -> FirmwareCost:
        weights = self.program.weight_bytes
        own = artifact_id, target.name, codegen.VERSION, toolchain.name()
        blank = FirmwareCost(
            *own, Status.SKIPPED, weight_bytes=weights, rough_suspects=self.program.rough_suspects
        )
        if weights > (most_flash or target.most_flash):
            return replace(
                blank, reason=f"its weights alone take {text.size(weights)}, so it was not compiled"
            )
        try:
            figures = self.measure(target)
        except (toolchain.BuildError, EmulationError) as error:
            return replace(blank, status=Status.FAILED, reason=str(error))
        return replace(blank, status=Status.OK, **vars(figures))
