"""A torch module as an ONNX graph."""

import io
import warnings
from typing import Any

import onnx
import torch
from numpy.typing import NDArray
from torch import nn

OPSET = 18
_EXAMPLE_WINDOWS = 3  # With one, the tracer would take the count for a constant.


class _Explained(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module: Any = module

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.module.explain(*inputs)


def export(module: nn.Module, signals: int, window: int, state: NDArray[Any] | None = None) -> bytes:
    """The graph from `rows` `[n + window - 1, signals]` to `scores` `[n]`: equal weights, equal bytes.

    With a `state`, the module takes it after the rows, and gives the next one after the scores.
    If it has a method `explain`, which gives the same and then the blame, that is exported instead.
    """
    buffer, explains = io.BytesIO(), hasattr(module, "explain")
    inputs = {"rows": torch.zeros(window + _EXAMPLE_WINDOWS - 1, signals)}
    inputs |= {} if state is None else {"state": torch.tensor(state)}
    counted = {"rows": {0: "rows"}, "scores": {0: "windows"}} | (
        {"blame": {0: "windows"}} if explains else {}
    )
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # The tracing exporter warns that it is the older one; the newer takes 5 to 100 times as long.
        torch.onnx.export(
            _Explained(module).train(module.training) if explains else module,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["scores", *["next_state"] * (state is not None), *["blame"] * explains],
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
