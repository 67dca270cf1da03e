"""`onnx-int8`: a network's graph, statically quantised."""

from engine.backends._base import Trained
from engine.backends.onnx_float import Onnx
from engine.detectors.model import Skip
from engine.detectors.spec import Runtime
from store.records import Blob


class OnnxInt8(Onnx):
    name = Runtime.ONNX_INT8.value
    usual = False
    may_differ = 0.005

    def build(self, trained: Trained) -> dict[str, bytes]:
        from engine.backends._quantise import quantise

        if Blob.STATE in trained.files:
            raise Skip("a model with state cannot be calibrated window by window")
        graph = trained.files[Blob.GRAPH].read_bytes()
        return {Blob.GRAPH: quantise(graph, trained.rows(), trained.shape.window)}


BACKEND = OnnxInt8()
