"""`onnx`: the fit's own graph, in ONNX Runtime."""

from typing import TYPE_CHECKING

from engine.backends._base import Backend, Trained
from engine.detectors.spec import Runtime
from store.records import Blob

if TYPE_CHECKING:
    from engine.runtime.scorer import WindowScores


class Onnx(Backend):
    name: str = Runtime.ONNX.value
    is_default = True

    def build(self, trained: Trained) -> dict[str, bytes]:
        return {Blob.GRAPH: trained.files[Blob.GRAPH].read_bytes()}

    def start(self, trained: Trained) -> None:
        from engine.runtime.scorer import OnnxModel  # noqa: I001 (it turns the library's telemetry off)
        import onnxruntime.datasets

        OnnxModel(onnxruntime.datasets.get_example("sigmoid.onnx"))

    def load(self, trained: Trained, threads: int) -> "WindowScores":
        from engine.runtime.scorer import OnnxModel

        return OnnxModel(str(trained.files[Blob.GRAPH]), threads)

    def ship(self, trained: Trained) -> dict[str, bytes]:
        return {"model.onnx": trained.files[Blob.GRAPH].read_bytes()}


BACKEND = Onnx()
