import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import engine
from engine.backends._quantise import HEADROOM, quantise
from engine.backends.onnx_int8 import BACKEND
from engine.data.model import Part
from engine.detectors.model import Skip
from engine.detectors.registry import BUILT_IN
from engine.detectors.spec import Runtime
from engine.runtime import check
from engine.runtime.scorer import OnnxModel
from tests.engine.detectors.support import fit_model

NETWORKS = [name for name, detector in BUILT_IN.items() if Runtime.ONNX_INT8 in detector.runtimes]
WITH_RESIDUALS = [name for name in NETWORKS if not name.startswith("paano")]

_rng = np.random.default_rng(0)
ROWS = np.float32(
    (np.sin(np.arange(900)[:, None] / np.linspace(3, 11, 7)) + _rng.normal(3, 0.2, (900, 7)))
    * 10.0 ** np.arange(-3, 4)
)
TRAIN, TEST = Part(ROWS[:600]), ROWS[600:]


@cache
def graphs(name, **overrides):
    """The window, and a briefly trained network in float and in int8."""
    model = fit_model(name, TRAIN, 0.5, overrides={"steps": 20, "batch": 8} | overrides)
    graph = model.export()
    return model.window, graph, quantise(graph, TRAIN, model.window)


def dense(weight, bias):
    """A graph that scores a row by the sum of `row @ weight + bias`."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18]>
        dense (float[n, d] rows) => (float[n] scores) <int64[1] axes = {1}> {
            outputs = Gemm(rows, weight, bias)
            scores = ReduceSum<keepdims = 0>(outputs, axes)
        }""")
    for name, values in (("weight", weight), ("bias", bias)):
        model.graph.initializer.append(numpy_helper.from_array(np.float32(values), name))
    return model.SerializeToString()


@pytest.mark.parametrize("name", NETWORKS)
def test_int8_scores_follow_the_float_ones_from_a_valid_graph(name):
    _, graph, small = graphs(name)
    onnx.checker.check_model(small, full_check=True)
    exact, rounded = OnnxModel(graph)(TEST), OnnxModel(small)(TEST)
    assert not np.array_equal(rounded, exact)
    assert np.corrcoef(rounded, exact)[0, 1] > 0.98
    assert rounded.mean() == pytest.approx(exact.mean(), rel=0.1)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_int8_score_does_not_depend_on_its_batch(name):
    window, _, small = graphs(name)
    model, rows = OnnxModel(small), TEST.copy()
    rows[-1] *= 1e4
    scores = model(rows)
    alone = [model(rows[at : at + window])[0] for at in range(len(scores))]
    assert np.mean(check.differing(alone, scores)) <= BACKEND.may_differ
    np.testing.assert_allclose(alone, scores, rtol=0.01)


@pytest.mark.parametrize("name", WITH_RESIDUALS)
def test_a_growing_spike_raises_the_score_far_beyond_the_calibrated_range(name):
    window, _, small = graphs(name)
    model, scores = OnnxModel(small), []
    for size in (0, 1e2, 1e3, 1e4, 1e5):
        rows = TEST[:window].copy()
        rows[-1, 3] += size
        scores.append(model(rows)[0])
    assert np.all(np.divide(scores[1:], scores[:-1]) > 3)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_quantised_layer_runs_as_an_integer_kernel_that_cannot_saturate(name, tmp_path):
    small = graphs(name)[2]
    stored = onnx.load_from_string(small).graph.initializer
    tensors = [numpy_helper.to_array(tensor) for tensor in stored if "/weight/" in tensor.name]
    weights = [tensor.astype(int) for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim > 1]
    assert 2 * 255 * max(np.abs(weight).max() for weight in weights) < 2**15
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(small, options)
    kernels = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    assert sum(map(kernels.count, ("QLinearConv", "QGemm", "QLinearMatMul", "MatMulIntegerToFloat"))) >= len(
        weights
    )


@pytest.mark.slow
@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("valgrind"), reason="needs Valgrind on x86"
)
def test_the_largest_products_are_exact_on_a_cpu_without_vnni(tmp_path):
    """Valgrind presents such a CPU."""
    rows = np.ones((1, 64), np.float32)
    (tmp_path / "model.onnx").write_bytes(quantise(dense(np.ones((64, 4)), np.zeros(4)), Part(rows), 1))
    script = (
        "import numpy; from engine.runtime.scorer import OnnxModel;"
        "print(OnnxModel('model.onnx')(numpy.ones((1, 64), 'f'))[0])"
    )
    command = ["valgrind", "--tool=none", sys.executable, "-c", script]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert float(result.stdout) == pytest.approx(256)


def test_channels_of_any_size_keep_their_precision():
    """One output has tiny weights under a large bias, which must not overflow 32 bits, and one has none."""
    rows = np.random.default_rng(0).uniform(0, 1, (50, 32)).astype(np.float32)
    weight, bias = np.ones((32, 1)) * [1, 1e-3, 1e-9, 0], [0, 0, 100, 0]
    scores = OnnxModel(quantise(dense(weight, bias), Part(rows), 1))(rows)
    np.testing.assert_allclose(scores, 1.001 * rows.sum(axis=1) + 100, atol=0.03 * HEADROOM)


def test_a_constant_training_part_gives_finite_scores():
    rows = np.zeros((5, 32), np.float32)
    assert OnnxModel(quantise(dense(np.ones((32, 4)), np.ones(4)), Part(rows), 1))(rows) == pytest.approx(
        4, 0.01
    )


def test_paano_keeps_its_filter_and_its_quantised_bank_as_they_are():
    _, graph, small = graphs("paano", pq=True, savgol=9, differences=True, leak=0.1)
    tensors = list(map(numpy_helper.to_array, onnx.load_from_string(small).graph.initializer))
    assert sum(tensor.dtype == np.int8 and tensor.ndim > 1 for tensor in tensors) == 4
    assert len(small) < len(graph) - 2 * 3 * (23 * 45 + 2 * 45 * 45)
    assert np.corrcoef(OnnxModel(small)(TEST), OnnxModel(graph)(TEST))[0, 1] > 0.98


def test_it_repeats_says_nothing_and_leaves_no_file_or_path(tmp_path, monkeypatch, capfd):
    window, graph, small = graphs("paano")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert quantise(graph, TRAIN, window) == small
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    for path in (Path(engine.__file__).parent, sys.prefix, tmp_path):
        assert str(path).encode() not in small


def test_calibration_uses_no_window_that_spans_two_segments():
    window, graph, _ = graphs("paano")
    with pytest.raises(Skip, match=f"no unbroken window of {window} rows"):
        quantise(graph, Part(TRAIN.rows, tuple(range(0, 600, window - 1))), window)


def test_a_graph_without_layers_is_skipped():
    with pytest.raises(Skip, match="no layer"):
        quantise(fit_model("zscore", TRAIN).export(), TRAIN, 1)
