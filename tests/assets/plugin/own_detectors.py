"""Plug-ins built with the graph builder: one with state, and some that break the contract."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from engine.detectors.model import Model
from engine.detectors.scaler import Standardiser
from engine.detectors.spec import Detector, Param, smooth


def _plug_in(name, way, settle=40):
    params = (
        Param("way", way, "which it is"),
        Param("settle", settle, "windows to settle", minimum=0),
        smooth(),
    )
    return Detector(name, name, __name__, params, refit=True)


tracker = _plug_in("tracker", 1)
forgets_its_state = _plug_in("forgets_its_state", 2)
centres_its_batch = _plug_in("centres_its_batch", 3, settle=0)


def _tensor(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _node(kind, inputs, outputs, **attributes):
    return helper.make_node(kind, inputs.split(), outputs.split(), **attributes)


def fit(train, params, seed, device):
    """`tracker` scores each row's squared distance from a running mean of the z-scores."""
    mean, scale, _ = Standardiser.of(train.rows)
    signals, way = len(mean), params["way"]
    constants = {"mean": mean, "scale": scale, "gain": np.float32(0.25), "limit": np.float32(1e15)}
    constants |= {"low": np.float32(-1e15), "last": np.int64([1]), "first": np.int64([0])}
    step = helper.make_graph(
        [_node("Sub", "row level", "error"), _node("Mul", "error gain", "move"), _node("Add", "level move",
        "moved")],
        "step", [_tensor("level", signals), _tensor("row", signals)], [_tensor("moved", signals),
        _tensor("error", signals)],
    )  # fmt: skip
    nodes = [
        _node("Sub", "rows mean", "centred"),
        _node("Div", "centred scale", "raw"),
        _node("Clip", "raw low limit", "z"),
    ]
    inputs, outputs = (
        [_tensor("rows", "n", signals)],
        [_tensor("scores", "n"), _tensor("blame", "n", signals)],
    )
    if way == 3:
        nodes += [_node("ReduceMean", "z first", "middle"), _node("Sub", "z middle", "errors")]
    else:
        nodes.append(_node("Scan", "state z", "after errors", body=step, num_scan_inputs=1))
        nodes.append(_node("Identity", "after" if way == 1 else "state", "next_state"))
        inputs.append(_tensor("state", signals))
        outputs.append(_tensor("next_state", signals))
    nodes += [_node("Mul", "errors errors", "blame"), _node("ReduceSum", "blame last", "scores", keepdims=0)]
    initial = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "tracker", inputs, outputs, initial)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    state = None if way == 3 else np.full(signals, 3, dtype=np.float32)
    return Model(model.SerializeToString, 2 * signals, chunk=50, state=state, settle=params["settle"])
