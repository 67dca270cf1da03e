"""A torch module as an ONNX graph."""

import io
import warnings
from typing import Any

import onnx
import torch
from torch import nn

from engine.detectors.graph import OPSET

_EXAMPLE_WINDOWS = 3  # With one, the tracer would take the count for a constant.


class _Explained(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module: Any = module

    def forward(self, rows: torch.Tensor) -> Any:
        return self.module.explain(rows)


def export(module: nn.Module, signals: int, window: int) -> bytes:
    """The graph from `rows` `[n + window - 1, signals]` to `scores` `[n]`: equal weights, equal bytes.

    If it has a method `explain`, which gives the same and then the blame, that is exported instead.
    """
    buffer, explains = io.BytesIO(), hasattr(module, "explain")
    counted = {"rows": {0: "rows"}, "scores": {0: "windows"}} | (
        {"blame": {0: "windows"}} if explains else {}
    )
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter warns that it is the older one; the newer takes 5 to 100 times as long.
        torch.onnx.export(
            _Explained(module).train(module.training) if explains else module,
            (torch.zeros(window + _EXAMPLE_WINDOWS - 1, signals),),
            buffer,  # type: ignore[arg-type]
            input_names=["rows"],
            output_names=["scores", *["blame"] * explains],
            dynamic_axes=counted,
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
