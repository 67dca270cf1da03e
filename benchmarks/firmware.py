"""Generated C on an emulated Cortex-M: against emx-onnx-cgen and emlearn, and int8 against float.

Both sides get the same compiler, flags and rows. Ours is counted twice: the graph alone, which is what the
peers compute, and the whole `monitor_step`.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import emlearn.trees
import numpy as np
import onnx
from onnx import inliner
from sklearn.ensemble import IsolationForest

from benchmarks.harness import Result, Workload, fitted, synthetic, workloads
from engine import text
from engine.backends._quantise import quantise
from engine.codegen.monitor import Settings, monitor_files
from engine.codegen.program import Program
from engine.data.model import Signal
from engine.detectors.classical.iforest import average_path
from engine.detectors.model import Model
from engine.detectors.scaler import Standardiser
from engine.mcu import toolchain
from engine.mcu.counting import Bench
from engine.mcu.targets import TARGETS, Target
from engine.runner.fitting import shape_of
from engine.runtime.scorer import onnxruntime

M4 = replace(TARGETS["cortex-m4f"], triple="thumb-linux-musleabihf")
"""The peer calls libm, which Zig has for Linux only."""
GCC = (
    "arm-none-eabi-gcc -O2 -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -ffunction-sections "
    "-fdata-sections"
)
NETWORKS = ("observer", "usad", "gdn", "kanad", "tranad", "omnianomaly", "timesnet", "paano")
DETECTORS = ("zscore", "pca", "hbos", "copod", "lof", "iforest", *NETWORKS)
BENCH = """
#include <stdint.h>
{include}
typedef struct {{
  float score; int32_t ready, alarm, signal; float row[{signals}]; struct {{ {state} }} s;
}} board;
void bench(int32_t what, board *b)
{{
  if (what == 2) {{ {step} }}
  else if (what == 3) {{ {prepare} }}
  else if (what == 1) {{ {init} }}
  else {{ b->ready = (int32_t)sizeof b->s; }}
}}
"""
SIZE, INIT, STEP, PREPARE = range(4)
"""The last puts the inputs in place, and is not counted."""


class Taken(NamedTuple):
    instructions: int
    ram: int
    flash: int
    score: float


def build(compiler: str, target: Target, files: dict[str, str]) -> bytes:
    if compiler == "clang":
        return toolchain.for_target(target, files, "bench", ["-nostartfiles", "-static"] * (target is M4))
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_text(content)
        sources = [name for name in files if name.endswith(".c")]
        command = [*GCC.split(), "-w", "-nostartfiles", "-Wl,--gc-sections,-e,bench", *sources, "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "a.out").read_bytes()


def take(compiler: str, target: Target, files: dict[str, str], rows: np.ndarray, counted: int) -> Taken:
    """The most instructions among the last rows."""
    bench = Bench(target, build(compiler, target, files), rows.shape[1], work=10**8, stack=2**24)
    core, most = bench.core, 0
    core.call("bench", INIT, core.ram, timeout_s=60)
    for at, row in enumerate(rows):
        core.write(core.ram + 16, row.astype("<f4").tobytes())
        core.call("bench", PREPARE, core.ram, timeout_s=60)
        if at < len(rows) - counted:
            core.call("bench", STEP, core.ram, timeout_s=900)
        else:
            most = max(most, core.count("bench", STEP, core.ram, timeout_s=900).instructions)
    ram = bench.state_bytes + core.static_bytes + core.stack_bytes
    return Taken(most, ram, core.flash_bytes, float(np.frombuffer(core.read(core.ram, 4), "<f4")[0]))


def ours(
    compiler: str, target: Target, model: Model, graph: bytes, data: Workload, whole: bool = False
) -> tuple[Taken, int]:
    """Also gives the number of samples that were counted."""
    signals, shape = data.train.rows.shape[1], replace(shape_of(model, {}), settle=0)
    program = Program(graph, model.window, model.state, (lambda: data.train) if whole else None)
    files = monitor_files(program, Settings([Signal(f"s{at}") for at in range(signals)], shape))
    files["monitor.inc"], counted = files.pop("monitor.c"), samples(program.work * target.slowness)
    step = (
        "take_row(&b->s.m);" * bool(program.row_calls) + "score_window(&b->s.m); b->score = b->s.m.score[0];"
    )
    if model.window > 1:
        step = f"if (b->s.m.waiting-- > 0) take_row(&b->s.m); else {{ {step} }}"
    files["bench.c"] = BENCH.format(
        include='#include "monitor.inc"',
        signals=signals,
        state="monitor_state m;",
        init="monitor_init(&b->s.m);",
        prepare="" if whole else f"for (int i = 0; i < {signals}; i++) b->s.m.row[i] = b->row[i];",
        step="b->score = monitor_step(&b->s.m, b->row).score;" if whole else step,
    )
    return take(compiler, target, files, data.test.rows[: model.window + counted - 1], counted), counted


def samples(work: int) -> int:
    return int(np.clip(1_000_000 // max(1, work), 1, 64))


def folded(graph: bytes, model: Model, signals: int, path: Path) -> None:
    """With n = 1, and ONNX Runtime's basic folding."""
    proto = inliner.inline_local_functions(onnx.load_from_string(graph))
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = model.window
    for output in proto.graph.output:
        if output.name != "next_state":
            output.type.tensor_type.shape.dim[0].dim_value = 1
        if output.name == "blame":
            output.type.tensor_type.shape.dim[1].dim_value = signals
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(proto.SerializeToString(), options)


def emx_files(model: Model, graph: bytes, signals: int) -> dict[str, str] | None:
    """None if it refuses the graph. It is given whole windows, and moving them on is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        folded(graph, model, signals, Path(folder, "model.onnx"))
        flags = "--large-temp-threshold 0 --large-weight-threshold 0 --fp32-accumulation-strategy simple"
        command = [
            Path(sys.executable).with_name("emx-onnx-cgen"),
            "compile",
            *flags.split(),
            "--model-name",
            "peer",
        ]
        if subprocess.run([*command, "model.onnx", "peer.c"], cwd=folder, capture_output=True).returncode:
            return None
        source = Path(folder, "peer.c").read_text()
    outputs = [each.name for each in onnx.load_from_string(graph).graph.output]
    arguments = ["b->row", *["b->s.state"] * (model.state is not None)]
    arguments += [
        {"scores": "&b->score", "blame": "b->s.blame", "next_state": "b->s.next"}[name] for name in outputs
    ]
    state = [0.0] if model.state is None else model.state.ravel().tolist()
    bench = BENCH.format(
        include=f'#include "peer.inc"\nstatic const float first[] = {{{str(state)[1:-1]}}};',
        signals=signals * model.window,
        state=f"float state[{len(state)}], next[{len(state)}], blame[{signals}];",
        init=f"for (int i = 0; i < {len(state)}; i++) b->s.next[i] = first[i];",
        prepare=f"for (int i = 0; i < {len(state)}; i++) b->s.state[i] = b->s.next[i];",
        step=f"peer({', '.join(f'(void *){each}' for each in arguments)});",
    )
    return {"peer.inc": source, "bench.c": bench}


def against_emx(name: str, data: Workload, compilers: list[str]) -> Iterator[Result]:
    model, signals = fitted(name, data.train, brief=True), data.train.rows.shape[1]
    graph = model.export()
    files = emx_files(model, graph, signals)
    for compiler in compilers:
        (alone, counted), (whole, _) = (ours(compiler, M4, model, graph, data, own) for own in (False, True))
        what, remark = f"`{name}`, {compiler}", f"whole step {whole.instructions:,}"
        if not files:
            yield Result(
                what, data.name, alone.instructions, remark=f"{remark}; emx refuses it", show=text.rate
            )
            continue
        windows = np.stack([data.test.rows[at : at + model.window].ravel() for at in range(counted)])
        theirs = take(compiler, M4, files, windows, counted)
        assert np.isclose(theirs.score, alone.score, rtol=1e-2), (
            f"{name}: {theirs.score} against {alone.score}"
        )
        yield Result(what, data.name, alone.instructions, "emx", theirs.instructions, 2.5, remark, text.rate)
        if name in NETWORKS and compiler == compilers[0]:
            yield Result(
                f"`{name}`, RAM",
                data.name,
                whole.ram,
                "emx",
                theirs.ram + windows[0].nbytes,
                3,
                show=text.size,
            )


def int8_against_float(name: str, data: Workload) -> Iterator[Result]:
    model, target = fitted(name, data.train, brief=True), TARGETS["cortex-m0plus"]
    graphs = quantise(model.export(), data.train, model.window), model.export()
    small, large = (ours("clang", target, model, graph, data, whole=True)[0] for graph in graphs)
    yield Result(f"int8 `{name}`, flash", data.name, small.flash, "float", large.flash, 3, show=text.size)
    yield Result(
        f"int8 `{name}`, Cortex-M0+",
        data.name,
        small.instructions,
        "float",
        large.instructions,
        5,
        show=text.rate,
    )


def against_emlearn(data: Workload, compilers: list[str]) -> Iterator[Result]:
    """Its default, inline trees, on floats so that the forest is the same.

    It gets z-scores and gives the path.
    """
    model, standardiser = fitted("iforest", data.train), Standardiser.of(data.train.rows)
    forest = IsolationForest(n_estimators=100, random_state=0).fit(standardiser(data.train.rows))
    trees, signals = [each.tree_ for each in forest.estimators_], data.train.rows.shape[1]
    for tree in trees:
        tree.value[:, 0, 0] = (
            tree.compute_node_depths() - 1 + np.vectorize(average_path, [float])(tree.n_node_samples)
        )
    flat = emlearn.trees.remove_duplicate_leaves(
        emlearn.trees.flatten_forest(trees, leaf="value", leaf_bits=32)
    )
    source = emlearn.trees.generate_c_inlined(
        flat, "peer", signals, leaf_bits=32, dtype="float", classifier=False
    )
    bench = BENCH.format(
        include=source,
        signals=signals,
        state="char none;",
        init="",
        prepare="",
        step=f"b->score = peer_predict(b->row, {signals});",
    )
    for compiler in compilers:
        own = ours(compiler, M4, model, model.export(), data)[0]
        theirs = take(compiler, M4, {"bench.c": bench}, standardiser(data.test.rows[:64]), 64)
        yield Result(
            f"`iforest`, {compiler}",
            data.name,
            own.instructions,
            "emlearn",
            theirs.instructions,
            1,
            show=text.rate,
        )
        yield Result(
            f"`iforest`, {compiler}, flash", data.name, own.flash, "emlearn", theirs.flash, 1, show=text.size
        )


def run(data: Path | None) -> Iterator[Result]:
    compilers = ["clang", *["gcc"] * bool(shutil.which(GCC.split()[0]))]
    for workload in (
        *(each for each in workloads(data) if each.name in ("SMD", "demo")),
        synthetic(20_000, 10),
    ):
        for name in DETECTORS:
            yield from against_emx(name, workload, compilers)
        yield from against_emlearn(workload, compilers)
        for name in ("usad", "paano"):
            yield from int8_against_float(name, workload)
