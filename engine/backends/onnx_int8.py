"""`onnx-int8`: a network's graph, statically quantised."""

import numpy as np

from engine.backends._base import Trained
from engine.backends.onnx_float import Onnx
from engine.detectors.spec import Runtime
from store.records import Blob


class OnnxInt8(Onnx):
    name = Runtime.ONNX_INT8.value
    usual = False
    may_differ = 0.005

    def build(self, trained: Trained) -> dict[str, bytes]:
        from engine.backends._quantise import quantise

        graph, shape = trained.files[Blob.GRAPH].read_bytes(), trained.shape
        state = np.load(trained.files[Blob.STATE]) if Blob.STATE in trained.files else None
        return {Blob.GRAPH: quantise(graph, trained.rows(), shape.window + shape.settle, state)}


BACKEND = OnnxInt8()
