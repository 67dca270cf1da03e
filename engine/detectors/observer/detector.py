"""Fits the observer, puts its residuals on one scale, and writes its graph."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engine.data.model import Part, Rows
from engine.detectors.graph import Graph, chunk_for
from engine.detectors.model import Model, Skip
from engine.detectors.neural.training import fitting
from engine.detectors.observer.predictor import NO_CAP, VIEWS, Predictor
from engine.detectors.observer.tracker import LARGEST, Tap, Tracker
from engine.detectors.scaler import Standardiser
from engine.detectors.spec import Params

_SETTLING_MEMORIES = 4
_MOST_VALUES = 12_000_000
_FINEST = 1e-3
"""In z-scores. No signal is trusted to be more exact, however many digits it has."""
_BLOCK_ROWS, _HIGHEST_BLOCKS, _SPARE_STEPS = 100, 3, 1
_RANGE_MARGIN, _RANGE_STRETCHES = 0.1, 5
_MOVED_CONSTANT, _MOVED_FLAG = 3.0, 0.3
_HOLD_MARGIN, _SPARE_HOLDS = 1.5, 3


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    settle = _SETTLING_MEMORIES * params["memory"]
    if (longest := max(map(len, train.segments))) <= settle:
        raise Skip(f"it settles in {settle} rows, and the longest training segment has {longest}")
    standardiser, sample = Standardiser.of(train.rows), train.sampled(_MOST_VALUES)
    resolution = _resolution(standardiser(sample.rows))
    tracker = Tracker.of(sample, standardiser, resolution, params["memory"])
    distances = torch.from_numpy(tracker.distances(sample)[sample.window_starts(2) + 1])
    with fitting(seed):
        predictor = Predictor(distances, torch.from_numpy(resolution), params)
        predictor.learn(distances, params)
    with torch.no_grad():
        first, second = _layers(
            predictor, _view_weights(predictor, distances), *_range(train, tracker, resolution)
        )
    first[:, :-1] *= torch.from_numpy(tracker.reach)[predictor.members].flatten(1)[..., None]
    holding = _hold_weights(train, standardiser, resolution, settle)
    return Model(
        partial(_graph, tracker, predictor.members.numpy(), first.mT.numpy(), second.mT.numpy(), holding),
        parameters=first.numel() + second.numel() + 2 * tracker.reach.size,
        chunk=chunk_for(predictor.members.numel() * len(Tap)),
        state=tracker.state,
        settle=settle,
    )


def _resolution(z: Rows) -> Rows:
    gaps = np.diff(np.sort(z, axis=0), axis=0)
    smallest = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    return np.where(np.isinf(smallest), 1, np.maximum(smallest, _FINEST)).astype(np.float32)


def _highest(blocks: Tensor) -> Tensor:
    """Along the second axis. One glitch in training moves it less than it does the maximum."""
    return blocks.topk(min(_HIGHEST_BLOCKS, blocks.shape[1]), dim=1).values.mean(1, keepdim=True)


def _view_weights(predictor: Predictor, distances: Tensor) -> Tensor:
    """`[signals, 1, views]`. With them, every signal's sum of residuals peaks near 1 in training.

    One step of a signal's resolution is allowed on top, since training may not have seen any.
    """
    pieces = [predictor(piece) for piece in torch.split(distances, 10 * _BLOCK_ROWS)]
    ratios = torch.cat([(residuals / spreads).abs() for residuals, spreads in pieces], dim=1)
    spread = torch.cat([spreads[:, ::10] for _, spreads in pieces], dim=1).median(dim=1, keepdim=True).values

    def peaks(values: Tensor) -> Tensor:
        return _highest(functional.max_pool1d(values.mT, _BLOCK_ROWS, ceil_mode=True).mT)

    weights = torch.tensor([view.weight for view in VIEWS]) / (
        peaks(ratios) + _SPARE_STEPS * predictor.tick / spread
    )
    return weights / peaks((ratios * weights).sum(2, keepdim=True)).clamp(min=1)


def _range(train: Part, tracker: Tracker, resolution: Rows) -> tuple[Tensor, Tensor]:
    """Each signal's lowest and highest z-score `[signals, 2]`, and the distance beyond them that scores 1.

    That is further where one stretch of training went well beyond the usual one: so may another drive.
    """
    pieces = np.array_split(tracker.standardiser(train.rows), _RANGE_STRETCHES)
    lows, highs = np.sort([z.min(axis=0) for z in pieces], 0), np.sort([z.max(axis=0) for z in pieces], 0)
    beyond = np.maximum(np.median(lows, axis=0) - lows[0], highs[-1] - np.median(highs, axis=0))
    margin = _RANGE_MARGIN * (highs[-1] - lows[0]) + beyond + 2 * resolution
    # A constant that moves gets the tracker's largest value. That is no news where signals are seen to wake.
    constant = tracker.standardiser.constant
    waking = (np.sum([z.min(axis=0) < z.max(axis=0) for z in pieces], axis=0) == 1).any()
    margin[constant] = LARGEST / (_MOVED_FLAG if waking else _MOVED_CONSTANT)
    return torch.tensor(np.column_stack([lows[0], highs[-1]])), torch.tensor(margin, dtype=torch.float32)


def _hold_weights(train: Part, standardiser: Standardiser, resolution: Rows, settle: int) -> Rows:
    """Per signal, 1 over the rows without a change that score 1. It is 0 for one that may rest for longer."""
    longest = np.zeros(len(resolution))
    for rows in train.segments:
        moved = np.abs(np.diff(standardiser(rows), axis=0)) >= resolution / 2
        longest = np.maximum(
            longest, [np.diff(np.flatnonzero(own), prepend=-1, append=len(own)).max() - 1 for own in moved.T]
        )
    limit = _HOLD_MARGIN * longest + _SPARE_HOLDS
    return np.where(limit < settle, 1 / limit, 0).astype(np.float32)


def _layers(predictor: Predictor, weights: Tensor, bounds: Tensor, margin: Tensor) -> tuple[Tensor, Tensor]:
    """Everything as two layers with a ReLU between, from the inputs and a 1 to residuals and spreads.

    Beside the learnt hidden units there are a constant, the two signs of each linear residual, and the two
    ways out of the training range, which make one more residual.
    """
    hidden, correction, widening = predictor.layers()
    signals, inputs, views = predictor.linear.shape
    learnt, varies = hidden.shape[2], (bounds[:, 0] < bounds[:, 1])[:, None, None]
    first = torch.zeros(signals, inputs + 1, learnt + 1 + 2 * views + 2)
    seen = varies[predictor.members].repeat_interleave(len(Tap), dim=1)[..., 0]
    first[:, : hidden.shape[1], :learnt], first[:, -1:, :learnt], first[:, -1, learnt] = (
        hidden,
        predictor.bias,
        1,
    )
    first[:, :-1, learnt + 1 : -2] = torch.cat([predictor.linear, -predictor.linear], dim=2)
    first[:, :-1] *= seen
    signs = torch.tensor([-1.0, 1.0])
    first[:, inputs - len(Tap) + Tap.MEAN, -2:], first[:, -1, -2:] = signs, -signs * bounds
    second = torch.zeros(signals, first.shape[2], 2, views + 1)
    second[:, :learnt, 0, :-1] = correction * weights
    second[:, learnt + 1 : -2, 0, :-1] = torch.cat([torch.eye(views), -torch.eye(views)]) * weights
    second[:, : learnt + 1, 1, :-1] = widening
    second[:, -2:, 0, -1], second[:, learnt, 1, -1] = 1, margin
    return first, second.flatten(2)


def _graph(tracker: Tracker, members: NDArray[np.int64], first: Rows, second: Rows, holding: Rows) -> bytes:
    signals, units, _ = first.shape
    graph = Graph(signals)
    features, holds, after = tracker.add_to(graph)
    # The 1 comes as the taps of one more signal.
    members = np.column_stack([members, np.full(signals, signals)])
    first = np.pad(first, ((0, 0), (0, 0), (0, len(Tap) - 1))).reshape(signals, units, -1, len(Tap))
    if members.shape[1] > signals:
        in_order = np.take_along_axis(first, members.argsort()[:, None, :, None], axis=2)
        hidden = graph.op("Gemm", in_order.reshape(signals * units, -1), features, transB=1)
        hidden = graph.op("Reshape", graph.op("Relu", hidden), [signals, units, -1])
    else:
        by_signal = graph.op("Reshape", graph.op("Transpose", features), [signals + 1, -1])
        inputs = graph.op("Reshape", graph.op("Gather", by_signal, members), [signals, first[0, 0].size, -1])
        hidden = graph.op("Relu", graph.op("MatMul", first.reshape(signals, units, -1), inputs))
    outputs = graph.op("MatMul", np.ascontiguousarray(second), hidden)
    residuals, spreads = graph.op_with_outputs(2, "Split", outputs, axis=1, num_outputs=2)
    most = np.array([*([view.most] for view in VIEWS), [NO_CAP]], np.float32)
    ratios = graph.op("Min", graph.op("Abs", graph.op("Div", residuals, spreads)), most)
    terms = graph.op("ReduceSum", ratios, [1], keepdims=0)
    if holding.any():
        counted = graph.op("Min", holds, np.float32(_SETTLING_MEMORIES * tracker.memory))
        terms = graph.op("Max", terms, graph.op("Transpose", graph.op("Mul", counted, holding)))
    scores = graph.op("ReduceMax", terms, [0], keepdims=0)
    return graph.serialise(scores, graph.op("Transpose", terms), (after, tracker.state.shape))
