"""Fits an ensemble: its members' graphs side by side, with their scores put on one scale and added."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from engine.data.model import Part
from engine.detectors import registry
from engine.detectors.graph import FLOAT, Graph
from engine.detectors.model import Model, Skip, Trainer
from engine.detectors.spec import Detector, Params, of_member
from engine.runtime.scorer import OnnxModel, Scorer

_HIGH = 0.95
_MOST_ROWS = 30_000
_END = np.iinfo(np.int64).max


def prepare(name: str, params: Params) -> Trainer:
    return fitter(registry.find(name), params)


def fitter(
    ensemble: Detector, params: Params, fitted: Mapping[str, Model] = {}, validation: Part | None = None
) -> Trainer:
    """Members that are not `fitted` yet are. The training rows stand in for a `validation` part too short."""
    trainers = {
        member.name: registry.trainer(member, _own(member, params))
        for member in ensemble.members
        if member.name not in fitted
    }

    def fit(train: Part, params: Params, seed: int, device: str) -> Model:
        models = [
            fitted.get(member.name) or trainers[member.name](train, _own(member, params), seed, device)
            for member in ensemble.members
        ]
        return _combined(models, [validation, train] if validation else [train])

    return fit


def _own(member: Detector, params: Params) -> Params:
    return {param.name: param.default for param in member.params} | of_member(member, params)


def _combined(models: Sequence[Model], parts: Sequence[Part]) -> Model:
    signals, window = parts[0].rows.shape[1], max(model.window for model in models)
    graphs = [model.export() for model in models if model.export]
    scales = [_scale(model, graph, parts) for model, graph in zip(models, graphs, strict=True)]
    states = [model.state.ravel() for model in models if model.state is not None]
    if any(state.dtype != np.float32 for state in states):
        raise Skip("the members of an ensemble share one state, so each must keep float32")
    state = np.concatenate(states) if states else None
    return Model(
        partial(_graph, models, graphs, scales, signals, window, state),
        parameters=sum(model.parameters or 0 for model in models) + 2 * len(models),
        window=window,
        delay=max(model.delay for model in models),
        chunk=min(model.chunk for model in models),
        state=state,
        # A term counts from the median, which magnifies what a member has not yet forgotten.
        settle=3 * max(model.settle for model in models) // 2,
    )


def _scale(model: Model, graph: bytes, parts: Sequence[Part]) -> tuple[float, float]:
    """A member's usual score, and how far above that a high one lies, in the first part that gives any."""
    signals = parts[0].rows.shape[1]
    scorer = Scorer(
        OnnxModel(graph), signals, model.window, chunk=model.chunk, settle=model.settle, state=model.state
    )
    for part in parts:
        segments = part.sampled(_MOST_ROWS * signals, scorer.first_score).segments
        if len(scores := np.concatenate([scorer.window_scores(rows)[model.settle :] for rows in segments])):
            usual, high, highest = np.quantile(scores, [0.5, _HIGH, 1]).tolist()
            return usual, next(gap for gap in (high - usual, highest - usual, abs(usual), 1) if gap > 1e-12)
    raise Skip(f"a member takes {scorer.first_score} unbroken rows to give a score, and training has none")


def _graph(
    models: Sequence[Model],
    graphs: Sequence[bytes],
    scales: Sequence[tuple[float, float]],
    signals: int,
    window: int,
    state: np.ndarray | None,
) -> bytes:
    graph, first = Graph(signals), 0
    terms, blames, states = [], [], []
    for model, own, (usual, gap) in zip(models, graphs, scales, strict=True):
        inputs = {"rows": graph.op("Slice", "rows", [window - model.window], [_END], [0])}
        if model.state is not None:
            piece = graph.op("Slice", "state", [first], [first := first + model.state.size])
            inputs["state"] = graph.op("Reshape", piece, list(model.state.shape))
        outputs = graph.include(own, inputs)
        above = graph.op("Sub", graph.op("Cast", outputs["scores"], to=FLOAT), np.float32(usual))
        ratio = graph.op("Clip", graph.op("Div", above, np.float32(gap)), np.float32(-1e15), np.float32(1e15))
        # Like a logarithm, so that no member drowns the others, and yet defined for any score.
        terms.append(graph.op("Asinh", ratio))
        if "blame" in outputs:
            blames.append(_weighed(graph, outputs["blame"], terms[-1]))
        if model.state is not None:
            states.append(graph.op("Reshape", outputs["next_state"], [-1]))
    return graph.serialise(
        graph.op("Sum", *terms),
        blame=graph.op("Sum", *blames) if blames else None,
        state=None if state is None else (graph.op("Concat", *states, axis=0), state.shape),
    )


def _weighed(graph: Graph, blame: str, term: str) -> str:
    """A member's blame, as shares of its term."""
    blame = graph.op("Cast", blame, to=FLOAT)
    total = graph.op("Add", graph.op("ReduceSum", blame, [1]), np.float32(1e-30))
    return graph.op(
        "Mul", graph.op("Div", blame, total), graph.op("Unsqueeze", graph.op("Softplus", term), [1])
    )
