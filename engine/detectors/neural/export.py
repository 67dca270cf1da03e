"""A torch module as an ONNX graph."""

import io
import warnings

import onnx
import torch
from torch import nn

OPSET = 18
_EXAMPLE_WINDOWS = 3  # With one, the tracer would take the count for a constant.


def export(module: nn.Module, signals: int, window: int) -> bytes:
    """The graph from `rows` `[n + window - 1, signals]` to `scores` `[n]`: equal weights, equal bytes."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter warns that it is the older one; the newer takes 5 to 100 times as long.
        torch.onnx.export(
            module,
            (torch.zeros(window + _EXAMPLE_WINDOWS - 1, signals),),
            buffer,  # type: ignore[arg-type]
            input_names=["rows"],
            output_names=["scores"],
            dynamic_axes={"rows": {0: "rows"}, "scores": {0: "windows"}},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for node in model.graph.node:
        # These may hold the Python stack, with paths of the training machine.
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    graph: bytes = model.SerializeToString(deterministic=True)
    return graph
