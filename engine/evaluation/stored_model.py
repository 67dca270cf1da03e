"""A fit and its artifact, as they are loaded from the store's folder."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from engine import backends
from engine.data.model import Part
from engine.data.stored import load_part
from engine.detectors import registry
from engine.ladder.holdout import without_held_out
from engine.ladder.tiers import CPU
from store.blobs import Blobs
from store.errors import UserError
from store.records import Artifact, Blob, EntityRecord, Fit, Shape

if TYPE_CHECKING:
    from engine.runtime.scorer import Scorer, WindowScores
    from store.reader import RunRecords

_MOST_CHUNKS = 16


@dataclass(frozen=True)
class StoredModel:
    """`entity` is any that the model serves. Until the backend has built it, there is no `artifact`."""

    detector: str
    params: dict[str, Any]
    seed: int
    runtime: str
    entity: EntityRecord
    fit: Fit
    artifact: Artifact | None = None

    @classmethod
    def of(cls, found: "RunRecords") -> "StoredModel":
        run = found.run
        if not (found.fit and found.artifact):
            raise UserError(
                f"Run {run.run_id} has no measured model. Its status is {run.status}: {run.reason}."
            )
        params = json.loads(run.params)
        return cls(run.detector, params, run.seed, run.runtime, found.entity, found.fit, found.artifact)

    @property
    def backend(self) -> backends.Backend:
        return backends.find(self.runtime)

    def trained(self, blobs: Blobs) -> backends.Trained:
        def rows() -> Part:
            train = load_part(blobs, self.entity.train_blob)
            spared = self.fit.has_holdout and not registry.find(self.detector).refit
            return without_held_out(train) if spared else train

        names = self.fit.blobs | (self.artifact.blobs if self.artifact else {})
        files = {purpose: blobs.path(name) for purpose, name in names.items()}
        return backends.Trained(
            self.detector, self.params, self.seed, self.fit.device, self.fit.shape, files, rows
        )

    def state(self, blobs: Blobs) -> NDArray[Any] | None:
        return initial_state(self.fit, blobs)

    def chunk(self, threads: int) -> int:
        """Windows per call.

        The fit's own suits one core's cache; more cores need more work to be kept busy.
        """
        if self.fit.device != CPU:
            return self.fit.shape.chunk * _MOST_CHUNKS
        return self.fit.shape.chunk * (1 if threads == 1 else min(2 * threads, _MOST_CHUNKS))

    def scorer(self, blobs: Blobs, threads: int = 1, trained: backends.Trained | None = None) -> "Scorer":
        model = self.backend.load(trained or self.trained(blobs), threads)
        return scorer_for(
            model, self.entity.n_signals, self.fit.shape, self.state(blobs), self.chunk(threads)
        )


def initial_state(fit: Fit, blobs: Blobs) -> NDArray[Any] | None:
    return blobs.arrays(fit.blobs[Blob.STATE])[0] if Blob.STATE in fit.blobs else None


def scorer_for(
    model: "WindowScores", signals: int, shape: Shape, state: NDArray[Any] | None, chunk: int | None = None
) -> "Scorer":
    from engine.runtime.scorer import Scorer

    return Scorer(model, signals, **vars(shape) | {"chunk": chunk or shape.chunk}, state=state)
