"""Fits the observer, puts its residuals on one scale, and writes its graph."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from engine.data.model import Part, Rows
from engine.detectors.graph import Graph, chunk_for
from engine.detectors.model import Model, Skip
from engine.detectors.neural.training import fitting
from engine.detectors.observer.predictor import KINDS, Predictor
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
        layers = _layers(predictor, _kind_weights(predictor, distances), tracker)
    limits = *_range(train, tracker, resolution), _hold_weights(train, standardiser, resolution, settle)
    return Model(
        partial(_graph, tracker, predictor.members.numpy(), layers, *limits),
        parameters=sum(each.size for each in (*layers, *limits)) + 2 * tracker.reach.size,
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


def _kind_weights(predictor: Predictor, distances: Tensor) -> Tensor:
    """`[signals, 1, kinds]`. With them, every signal's sum of residuals peaks near 1 in training.

    One step of a signal's resolution is allowed on top, since training may not have seen any.
    """
    pieces = [predictor(piece) for piece in torch.split(distances, 10 * _BLOCK_ROWS)]
    ratios = torch.cat([(residuals / spreads).abs() for residuals, spreads in pieces], dim=1)
    spread = torch.cat([spreads[:, ::10] for _, spreads in pieces], dim=1).median(dim=1, keepdim=True).values

    def peaks(values: Tensor) -> Tensor:
        return _highest(functional.max_pool1d(values.mT, _BLOCK_ROWS, ceil_mode=True).mT)

    weights = torch.tensor([kind.weight for kind in KINDS]) / (
        peaks(ratios) + _SPARE_STEPS * predictor.tick / spread
    )
    return weights / peaks((ratios * weights).sum(2, keepdim=True)).clamp(min=1)


def _range(train: Part, tracker: Tracker, resolution: Rows) -> tuple[Rows, Rows]:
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
    return np.column_stack([lows[0], highs[-1]]), margin.astype(np.float32)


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


class _Layers(NamedTuple):
    """Each is `[signals, outputs, inputs]`. `second` gives the corrections and then the spreads."""

    linear: Rows
    first: Rows
    bias: Rows
    second: Rows
    least_spreads: Rows


def _layers(predictor: Predictor, weights: Tensor, tracker: Tracker) -> _Layers:
    """For the tracker's features, with the kinds' weights taken in. A constant tells its partners nothing."""
    first, correction, widening = predictor.layers()
    reach = np.where(tracker.standardiser.constant[:, None], 0, tracker.reach)
    units = torch.from_numpy(reach)[predictor.members].flatten(1)[..., None]
    parts = (
        predictor.linear * units * weights,
        first * units[:, : -len(Tap)],
        predictor.bias,
        torch.cat([correction * weights, widening[:, :-1]], dim=2),
        widening[:, -1:],
    )
    return _Layers(*(part.detach().mT.contiguous().numpy() for part in parts))


def _graph(
    tracker: Tracker, members: NDArray[np.int64], layers: _Layers, bounds: Rows, margin: Rows, holding: Rows
) -> bytes:
    signals, graph = len(members), Graph(len(members))
    features, holds, after = tracker.add_to(graph)
    columns = graph.op("Transpose", features)
    places = (len(Tap) * members[..., None] + np.arange(len(Tap))).reshape(signals, -1)
    residuals = graph.op("MatMul", layers.linear, graph.op("Gather", columns, places))
    hidden = graph.constant(layers.bias)
    if layers.first.size:
        partners = graph.op("Gather", columns, places[:, : -len(Tap)])
        hidden = graph.op("Add", graph.op("MatMul", layers.first, partners), hidden)
    learnt = graph.op("MatMul", layers.second, graph.op("Relu", hidden))
    corrections, spreads = graph.op_with_outputs(2, "Split", learnt, axis=1, num_outputs=2)
    ratios = graph.op(
        "Div", graph.op("Add", residuals, corrections), graph.op("Add", spreads, layers.least_spreads)
    )
    ratios = graph.op("Min", graph.op("Abs", ratios), np.array([[kind.most] for kind in KINDS], np.float32))
    level = graph.op("Gather", columns, len(Tap) * np.arange(signals) + Tap.MEAN)
    inside = graph.op("Min", graph.op("Max", level, bounds[:, :1]), bounds[:, 1:])
    outside = graph.op("Mul", graph.op("Abs", graph.op("Sub", level, inside)), 1 / margin[:, None])
    terms = graph.op("Add", graph.op("ReduceSum", ratios, [1], keepdims=0), outside)
    if holding.any():
        counted = graph.op("Min", holds, np.float32(_SETTLING_MEMORIES * tracker.memory))
        terms = graph.op("Max", terms, graph.op("Transpose", graph.op("Mul", counted, holding)))
    scores = graph.op("ReduceMax", terms, [0], keepdims=0)
    return graph.serialise(scores, graph.op("Transpose", terms), (after, tracker.state.shape))
