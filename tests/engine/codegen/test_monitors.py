"""Each detector's whole monitor in C against the Python one, on this host and on every target."""

import ctypes
import itertools
import shutil
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from engine.backends._quantise import quantise
from engine.codegen.c_text import functions_for
from engine.codegen.monitor import Settings, monitor_files
from engine.codegen.program import Program
from engine.data.model import Part, Signal
from engine.detectors import registry
from engine.mcu import counting, toolchain
from engine.mcu.counting import Bench
from engine.mcu.emulator import EmulationError
from engine.mcu.targets import TARGETS
from engine.mcu.vectors import EITHER, expected, vectors_for
from engine.runner.fitting import shape_of
from engine.runtime.debounce import Debounce
from engine.runtime.scorer import OnnxModel, Scorer
from tests.engine.codegen.support import compiled, graph_of
from tests.engine.detectors.support import fit_model

SMALL = {"steps": 8, "window": 8, "references": 600, "trees": 24, "bank_limit": 128, "memory": 4, "model": 16}
MODELS = {name: (name, {}) for name in registry.BUILT_IN if name != "paano-large"} | {
    "paano-large": ("paano-large", {f"channels{layer}": 12 for layer in range(1, 5)}),
    "paano with every option": ("paano", {"pq": True, "differences": True, "savgol": 5}),
    "observer+paano": ("observer+paano", {}),
    "lof+iforest+usad": ("lof+iforest+usad", {}),
    **{f"int8 {name}": (name, {}) for name in ("usad", "paano", "tranad")},
}
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
FAULTY = 2
MAIN = """
#include <stdio.h>
#include "monitor.h"
int main(void) {
  static monitor_state state;
  float row[MONITOR_SIGNALS];
  monitor_init(&state);
  while (fread(row, sizeof row, 1, stdin)) {
    const monitor_result r = monitor_step(&state, row);
    printf("%d %a %d %d\\n", r.ready, (double)r.score, r.alarm, r.signal);
  }
  return 0;
}
"""


def drive(rows, seed):
    """Four coupled signals, of which one has coarse steps, and a constant."""
    rng = np.random.default_rng(seed)
    waves = np.sin(np.arange(rows)[:, None] / 5 + np.linspace(0, 1, 4)) + rng.normal(0, 0.05, (rows, 4))
    return np.float32(np.c_[waves[:, :3] * [1, 100, 0.1], np.round(8 * waves[:, 3]), np.full(rows, 7)])


@cache
def case(label):
    """The rows start with a signal missing, and have a fault, dropouts, a silent signal and huge values."""
    name, more = MODELS[label]
    params = registry.find(name).params
    small = {param.name: SMALL[key] for param in params if (key := param.name.split(".")[-1]) in SMALL}
    train = Part(drive(800, 0))
    model = fit_model(name, train, 0.25, overrides=small | more)
    graph, shape = model.export(), shape_of(model, {"smooth": 2})
    graph = quantise(graph, train, model.window) if "int8" in label else graph
    scorer = Scorer(OnnxModel(graph), 5, shape.window, shape.delay, 2, settle=shape.settle, state=model.state)
    threshold = float(np.nanquantile(scorer.batch(drive(800, 3)), 0.995))
    rows, first = drive(scorer.first_score + 56, 1), scorer.first_score + 2
    rows[:2, 0] = np.nan
    rows[first + 4 : first + 12, FAULTY] += 0.6 * np.linspace(1, 2, 8)
    rows[first + 30, 1], rows[first + 31], rows[first + 34 : first + 40, 3] = np.nan, -np.inf, np.inf
    rows[-6, 4], rows[-4, 1], rows[-3, 0], rows[-2] = 8, 1e20, -3.4e38, 3.4e38
    signals = [Signal(f"s{at}") for at in range(5)]
    settings = Settings(signals, shape, [3], 10.0, threshold, Debounce.of(2, 3))
    program = Program(graph, model.window, model.state, lambda: train)
    return program, settings, expected(graph, program, settings, Part(rows)), graph, scorer


def assert_as_in_python(label, scores, alarms, signals):
    program, _, vectors, _, _ = case(label)
    assert vectors.first_difference(scores, alarms) is None
    assert np.count_nonzero(vectors.alarms == 1) >= 3
    if "int8" not in label:
        real = slice(-6 if program.rounds else None)
        np.testing.assert_allclose(
            scores[real], vectors.scores[real], 2e-4, 2e-4 * np.nanmedian(np.abs(scores))
        )
    assert np.array_equal(signals >= 0, alarms)
    assert set(signals[alarms & np.isnan(scores)]) == {3}


def on_host(label, folder, *flags):
    program, settings, vectors, _, _ = case(label)
    for name, content in (monitor_files(program, settings) | {"main.c": MAIN}).items():
        (folder / name).write_text(content)
    subprocess.run(["gcc", *STRICT, *flags, "monitor.c", "main.c"], cwd=folder, check=True)
    done = subprocess.run(
        [folder / "a.out"], input=vectors.part.rows.tobytes(), capture_output=True, check=True
    )
    assert not done.stderr
    lines = [line.split() for line in done.stdout.decode().splitlines()]
    scores = np.array([float.fromhex(line[1]) if line[0] == "1" else np.nan for line in lines])
    return scores, np.array([line[2] == "1" for line in lines]), np.array([int(line[3]) for line in lines])


needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")


@needs_gcc
@pytest.mark.parametrize("label", MODELS)
def test_on_the_host_without_a_warning_and_under_sanitisers(label, tmp_path):
    sanitisers = "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"
    scores, alarms, signals = on_host(label, tmp_path, *sanitisers)
    assert_as_in_python(label, scores, alarms, signals)
    start = case(label)[4].first_score + 6
    raised = signals[start : start + 20][alarms[start : start + 20]]
    # A rank is no higher beyond the range than at its edge; and after eight steps, some networks know little.
    assert FAULTY in raised or label in ("copod", "timesnet", "kanad", "paano-large")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("label", MODELS)
def test_on_each_target(label, target):
    program, settings, vectors, _, _ = case(label)
    files = monitor_files(program, settings) | {"bench.c": counting.bench_source("monitor")}
    image = toolchain.for_target(TARGETS[target], files, "bench", [*STRICT, "-Wdouble-promotion", "-Wvla"])
    bench = Bench(TARGETS[target], image, 5, program.work)
    results = [result for _, result in bench.steps(vectors.part)]
    assert_as_in_python(label, *map(np.array, zip(*results, strict=True)))
    assert bench.core.static_bytes == 0
    assert not [name for name in bench.core.symbols if "aeabi_d" in name or name.endswith("df3")]


def measured(change=lambda source: source, label="pca", target="cortex-m4f"):
    program, settings, _, graph, scorer = case(label)
    test = Part(drive(300, 2))
    vectors = vectors_for(graph, program, settings, test, scorer.batch(test.rows))
    files = monitor_files(program, settings)
    files["monitor.c"] = change(files["monitor.c"])
    return Bench.of(TARGETS[target], files, "monitor", 5, program.work).measure(vectors)


def before_scoring(statement):
    return lambda source: source.replace("      score_window(state);", f"{statement} score_window(state);")


@pytest.mark.parametrize(
    ("target", "code", "instructions", "cycles"),
    [
        ("cortex-m0plus", "movs r0, #100; 1: ldr r1, [sp]; subs r0, #1; bne 1b", 301, 1 + 400 + 99),
        ("cortex-m4f", "movs r0, #100; 1: vdiv.f32 s0, s0, s0; subs r0, #1; bne 1b", 301, 1 + 1600 + 3 * 99),
        ("rv32imafc", "li t0, 100; 1: lw t1, 0(sp); addi t0, t0, -1; bnez t0, 1b", 301, 1 + 400 + 3 * 99),
    ],
)
def test_a_known_loop_is_counted_exactly(target, code, instructions, cycles):
    def count(body):
        source = f'__attribute__((naked)) void f(void) {{ __asm__(".syntax unified; {body}"); }}'
        source = source if TARGETS[target].is_arm else source.replace(".syntax unified; ", "")
        core = counting.Emulator(
            TARGETS[target], toolchain.for_target(TARGETS[target], {"f.c": source}, "f"), 64, 4096
        )
        return np.array(core.count("f", timeout_s=5)[:2])

    end = "bx lr" if TARGETS[target].is_arm else "ret"
    assert count(end)[0] == 1
    assert (count(f"{code}; {end}") - count(end)).tolist() == [instructions, cycles]


def test_the_stack_counts_as_ram_and_the_same_build_gives_the_same_figures():
    plain = measured()
    deep = measured(before_scoring("volatile int deep[500]; for (int i = 0; i < 500; i++) deep[i] = i;"))
    assert plain == measured()
    assert 1900 <= deep.ram_bytes - plain.ram_bytes <= 2100
    assert deep.instructions > plain.instructions + 500


def test_a_compiler_error_a_wrong_score_a_crash_and_an_endless_loop_are_told_apart(monkeypatch):
    monkeypatch.setattr(counting, "_TIMEOUT_MARGIN_S", 1)
    with pytest.raises(toolchain.BuildError, match=r"error.*nonsense"):
        measured(before_scoring("nonsense;"))
    with pytest.raises(EmulationError, match="scores are wrong"):
        measured(
            lambda source: source.replace("score = state->score[0];", "score = state->score[0] * 1.01f;")
        )
    with pytest.raises(EmulationError, match="alarms are wrong"):
        measured(lambda source: source.replace("state->alarm = true;", ""))
    with pytest.raises(EmulationError, match="crashed"):
        measured(before_scoring("*(volatile int *)0x40000000 = 1;"))
    with pytest.raises(EmulationError, match="endless loop"):
        measured(before_scoring("for (volatile int go = 1; go;) {}"))


@needs_gcc
def test_the_short_product_of_the_cortex_m0_is_good_to_the_last_place(tmp_path):
    call = "float times(float a, float b) { return mul_add(a, b, 0.0f); }"
    source = f"#include <stdint.h>\n{functions_for(call)}\n{call}"
    command = ["gcc", "-D__ARM_ARCH_6M__", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "times.so"]
    subprocess.run(command, input=source.encode(), check=True)
    times = ctypes.CDLL(str(tmp_path / "times.so")).times
    times.argtypes, times.restype = [ctypes.c_float] * 2, ctypes.c_float
    edges = np.float32([0, 1, -1, 2 - 2**-23, 1e-45, 1e-38, 3.4e38, np.inf, np.nan])
    drawn = np.random.default_rng(0).integers(2**32, size=(20_000, 2), dtype=np.uint32).view(np.float32)
    pairs = np.r_[drawn, np.float32(list(itertools.product(edges, edges)))]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([times(*pair) for pair in pairs.tolist()], pairs.prod(axis=1), 2.4e-7)


def test_most_alarms_of_the_vectors_are_checked():
    undecided = [np.mean(case(label)[2].alarms == EITHER) for label in MODELS]
    assert np.mean(undecided) < 0.05


def test_int8_weights_stay_int8():
    for name in ("usad", "paano"):
        small, large = (case(label)[0].tables.values() for label in (f"int8 {name}", name))
        assert sum(table.size for table in small if table.dtype == np.int8) > 0.8 * sum(
            each.size for each in large
        )


@needs_gcc
def test_names_stay_text_and_two_monitors_share_a_firmware(tmp_path):
    program, settings, _, _, _ = case("zscore")
    names = ["a */ int x; /* b", "Öl \\", "öl??/", "1st\nline\u202e", "°"]
    awkward = replace(
        settings, signals=[Signal(name, "*/") for name in names], about=[*names, "x" * 109 + "*/*/"]
    )
    for prefix in ("engine", "Gear_2"):
        for name, content in monitor_files(program, replace(awkward, prefix=prefix)).items():
            (tmp_path / name).write_text(content, encoding="utf-8")
    (tmp_path / "main.c").write_text(
        '#include "engine.h"\n#include "Gear_2.h"\n'
        "int main(void) { static engine_state a; static Gear_2_state b; engine_init(&a); Gear_2_init(&b);"
        " return ENGINE_SIGNAL_OL + 10 * GEAR_2_SIGNAL_OL_2 + 20 * ENGINE_SIGNAL_1ST_LINE; }\n"
    )
    subprocess.run(["gcc", *STRICT, "main.c", "engine.c", "Gear_2.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"], check=False).returncode == 1 + 20 + 60
    assert "\u202e" not in (tmp_path / "engine.h").read_text(encoding="utf-8")


def test_a_stream_through_the_library_equals_its_batch_across_gaps():
    layer = torch.nn.Conv1d(3, 4, 3)
    library = compiled(graph_of(lambda windows, conv: conv(windows.transpose(1, 2)), 3, 6, layer), 6)
    scorer, rows = Scorer(library, 3, 6), np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    for segment in (rows, rows[4:], np.tile(rows[:1], (9, 1)), rows[::-1].copy()):
        streamed = np.array(list(map(scorer.step, segment)), np.float64)
        scorer.end_segment()
        np.testing.assert_allclose(streamed, scorer.batch(segment), rtol=1e-5, atol=1e-6)
