"""A graph for one window as pieces of C: tables, functions, their calls, and the memory that they work in."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import onnx
from onnx import inliner

from engine.codegen import memory, per_row
from engine.codegen.builder import Builder, Tensor
from engine.codegen.c_text import c_type
from engine.codegen.fusion import fused, needed
from engine.codegen.ir import FLOAT, INT, Array, Buffer, Routine, Step, buffers_of, in_order, walk
from engine.codegen.kernels import Kernel, Pointer
from engine.codegen.lowering import Lowering, tensor_of
from engine.codegen.operators import RULES
from engine.codegen.operators.arithmetic import as_float
from engine.codegen.suspicion import FallbackBlame
from engine.data.model import Part

_ROUNDING = ("QuantizeLinear", "Nearest")
_NODES_AN_OPERATION = 3


class Program:
    """`row_calls` and `window_calls` are the statements for each new row and for each window.

    They work on a state `s` with the `members`, each a type and a length. `work` is roughly the operations
    of a sample. A program that `rounds` may decide a near tie the other way than ONNX Runtime does.
    For a graph without `blame`, the rows of `train` give a rule that stands in.
    """

    def __init__(
        self, graph: bytes, window: int, state: Array | None = None,
        train: Callable[[], Part] | None = None,
    ) -> None:  # fmt: skip
        model = onnx.load_from_string(graph)
        own = [(each.domain, each.name) for each in model.functions if each.name not in RULES]
        model = inliner.inline_selected_functions(model, own) if own else model
        rows = next(each for each in model.graph.input if each.name == "rows")
        self.signals: int = rows.type.tensor_type.shape.dim[1].dim_value
        self.rounds = any(node.op_type in _ROUNDING for node in model.graph.node)
        self.state = None if state is None else state.astype(FLOAT if state.dtype.kind == "f" else INT)
        self.members: dict[str, tuple[np.dtype[Any], int]] = {}
        self.rough_suspects = bool(train) and all(each.name != "blame" for each in model.graph.output)
        self.functions: list[str] = []
        self._tables: dict[tuple[str, bytes], tuple[str, Array]] = {}
        self._functions: dict[str, str] = {}
        parts = [fused(steps) for steps in self._steps(model, window, train)]
        self.work = sum(_work(step) for steps in parts for step in steps)
        self._offsets, lengths = memory.place([*parts[0], *parts[1]])
        self.row_calls, self.window_calls = (list(self._calls(steps)) for steps in parts)
        self.members |= {_arena(dtype): (dtype, length) for dtype, length in lengths.items()}

    @property
    def tables(self) -> dict[str, Array]:
        return dict(self._tables.values())

    @property
    def gives_blame(self) -> bool:
        return "blame" in self.members

    @property
    def weight_bytes(self) -> int:
        return sum(values.nbytes for values in self.tables.values())

    @property
    def member_bytes(self) -> int:
        return sum(dtype.itemsize * length for dtype, length in self.members.values())

    def _steps(
        self, model: onnx.ModelProto, window: int, train: Callable[[], Part] | None
    ) -> tuple[list[Step], list[Step]]:
        lowering, row = Lowering(model, RULES), Buffer(self.signals, name="row")
        rows = (
            Tensor.empty((window, self.signals)) if window > 1 else Tensor(row, in_order((1, self.signals)))
        )
        inputs, builder = {"rows": rows}, lowering.builder
        if self.state is not None:
            inputs["state"] = Tensor.empty(self.state.shape, self.state.dtype, name="memory", carried=True)
            self.members["memory"] = self.state.dtype, self.state.size
        names = [output.name for output in model.graph.output]
        outputs = dict(zip(names, map(tensor_of, lowering.graph(model.graph, inputs)), strict=True))
        builder.label = "Result"
        for output, name in (("scores", "score"), ("blame", "blame")):
            if output in outputs:
                _name(builder, outputs[output], name)
        if self.state is not None:
            builder.label = "Remember"
            builder.carry([inputs["state"]], [outputs["next_state"].reshape(*self.state.shape)])
        if train and self.rough_suspects:
            builder.label = "FallbackBlame"
            _name(
                builder, FallbackBlame.of(train()).blame(builder, Tensor(row, in_order((row.size,)))), "blame"
            )
        steps = needed(builder.steps)
        return per_row.split(steps, rows, row) if window > 1 else ([], steps)

    def _calls(self, steps: Sequence[Step]) -> Iterator[str]:
        for loop, group in groupby(steps, lambda step: step.loop):
            calls = [self._call(step) for step in group]
            if loop:
                calls = [
                    f"for (int32_t t = 0; t < {loop.steps}; t++) {{",
                    *(f"  {call}" for call in calls),
                    "}",
                ]
            yield from calls

    def _call(self, step: Step) -> str:
        if isinstance(step, Routine):
            pointers = [(name, (buffer, 0)) for name, buffer in (step.writes | step.reads).items()]
            body, size = step.body, ""
            self.functions += filter(None, [step.preamble])
        else:
            kernel = Kernel(step)
            pointers = sorted(
                ((name, own) for own, name in kernel.pointers.items()), key=lambda each: -ord(each[0][0])
            )
            body, size = kernel.body, " x ".join(str(size) for size in step.shape if size > 1)
        written = buffers_of(step, "store")
        parameters = ", ".join(
            f"{'' if buffer in written else 'const '}{c_type(buffer.dtype)} *restrict {name}"
            for name, (buffer, _) in pointers
        )
        if (function := f"({parameters})\n{{\n{body}\n}}") not in self._functions:
            label = re.sub("(?<=[a-z])(?=[A-Z])", "_", step.label).lower()
            self._functions[function] = f"{label}_{len(self._functions)}"
            self.functions.append(
                f"/* {step.label}{size and ', '}{size} */\nstatic void {self._functions[function]}{function}"
            )
        return f"{self._functions[function]}({', '.join(self._address(pointer) for _, pointer in pointers)});"

    def _address(self, pointer: Pointer) -> str:
        buffer, advance = pointer
        if buffer.values is not None:
            key = buffer.dtype.name, buffer.values.tobytes()
            start = self._tables.setdefault(key, (f"table_{len(self._tables)}", buffer.values))[0]
        elif buffer.name:
            start = f"s->{buffer.name}"
            self.members[buffer.name] = buffer.dtype, buffer.size
        else:
            start = f"s->{_arena(buffer.dtype)}" + (
                f" + {offset}" if (offset := self._offsets[buffer]) else ""
            )
        return start + (f" {'+' if advance > 0 else '-'} {abs(advance)} * t" if advance else "")


def _arena(dtype: np.dtype[Any]) -> str:
    return f"scratch_{dtype.name}"


def _name(builder: Builder, result: Tensor, name: str) -> None:
    """Leaves it in the state under this name."""
    buffer = result.buffer
    whole = np.array_equal(result.offsets.ravel(), np.arange(buffer.size))
    if whole and not (result.integer or buffer.name or buffer.carried) and _is_written(builder, buffer):
        buffer.name = name
    else:
        builder.write(Tensor.empty(result.shape, name=name), builder.map(as_float, result))


def _is_written(builder: Builder, buffer: Buffer) -> bool:
    return any(buffer in buffers_of(step, "store") for step in builder.steps)


def _work(step: Step) -> int:
    steps = step.loop.steps if step.loop else 1
    if isinstance(step, Routine):
        return steps * step.work
    outside, whole = (len(list(walk(step.root, inside))) for inside in (False, True))
    return (
        steps * (step.points(False) * outside + step.points(True) * (whole - outside)) // _NODES_AN_OPERATION
    )
