"""`onnx-int8`: a network's graph, statically quantised."""

from engine.backends._base import Trained
from engine.backends.onnx_float import Onnx
from engine.detectors.spec import Runtime
from store.records import Blob


class OnnxInt8(Onnx):
    name = Runtime.ONNX_INT8.value
    is_default = False
    may_differ = 0.005

    def build(self, trained: Trained) -> dict[str, bytes]:
        from engine.backends._quantise import quantise

        graph, shape = trained.files[Blob.GRAPH].read_bytes(), trained.shape
        return {Blob.GRAPH: quantise(graph, trained.rows(), shape.window + shape.settle, trained.state)}


BACKEND = OnnxInt8()
