"""Graphs as a plug-in would export them, in C against ONNX Runtime."""

import numpy as np
import pytest
import scipy.special
import torch
from torch import nn
from torch.nn import functional

from engine.codegen.program import Program
from engine.detectors.graph import Graph
from engine.detectors.model import Skip
from engine.detectors.neural.export import export
from engine.runtime.scorer import OnnxModel
from tests.engine.codegen.support import compiled, graph_of

WINDOW, SIGNALS = 6, 5
ROWS = np.random.default_rng(0).normal(size=(30, SIGNALS)).astype(np.float32)
torch.manual_seed(0)


def joined(*results):
    return torch.cat([each.flatten(1).float() for each in results], dim=1)


def trained(norm):
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


CASES = {
    "activations": (
        lambda x: joined(
            functional.elu(x), functional.gelu(x), functional.hardsigmoid(x), functional.leaky_relu(x, 0.3),
            functional.softsign(x), functional.silu(x), x.clamp(-0.2, 0.7), x.clamp(min=0.1),
            x.clamp(max=0.1),
        ),
    ),
    "rounding and logic": (
        lambda x: joined(
            (3 * x).floor(), (3 * x).ceil(), (3 * x).round(), x.sign(), (3 * x).long(), x.isnan(),
            (x > 0) & (x < 1), (x >= 1) | (x <= -1), ~(x > 0), (x > 0) ^ (x > 1),
            torch.where(x > 0, x, 2 * x),
        ),
    ),
    "powers": (lambda x: joined(x**3, x.abs() ** 1.5, (x.abs() + 1) ** -0.25, 2**x, x.abs() ** 0.3,
           1 / x.exp()),),
    "reductions": (
        lambda x: joined(
            x.amax(1), x.amin(2), x.sum((1, 2), keepdim=True), x.norm(dim=1), x.logsumexp(2), x.var(1),
            x.softmax(1), x.log_softmax(2), x.cumsum(1), x.abs().sum(2),
        ),
    ),
    "movement": (
        lambda x: joined(
            x.flip(1), x.roll(2, 2), x[:, ::2, 1:4], x[:, :, [4, 0, 3, 3]], x.transpose(1, 2).repeat(1, 2, 1),
            *(functional.pad(x, (2, 1), mode) for mode in ("constant", "reflect", "replicate")),
            functional.pad(x, (-1, 2, 1, 0), value=3.0), *x.split([2, 3], dim=2), x[:, 1:] - x[:, :-1],
        ),
    ),
    "searches": (
        lambda x: joined(
            *x.topk(3, dim=1), *x.topk(2, dim=2, largest=False), x.argmax(2), x.argmin(1), x.sort(1).values,
            x.gather(2, x.argmax(2, keepdim=True)),
            torch.arange(7.0).sqrt()[(x.abs() * 2).long().clamp(max=6)],
        ),
    ),
    "convolutions": (
        lambda x, *layers: joined(*(layer(x) for layer in layers[:3]), layers[3](x[:, None])),
        nn.Conv1d(WINDOW, 7, 3, padding=2, dilation=2),
        nn.Conv1d(WINDOW, 4, 2, stride=2, groups=2),
        nn.Conv1d(WINDOW, WINDOW, 3, padding=1, groups=WINDOW, bias=False),
        nn.Conv2d(1, 19, (3, 2), padding=1),
    ),
    "pools": (
        lambda x: joined(
            functional.avg_pool1d(x, 3, 1, 1), functional.avg_pool1d(x, 3, 2, 1, count_include_pad=False),
            functional.max_pool1d(x, 2, 1, 1), functional.adaptive_avg_pool1d(x, 1),
        ),
    ),
    "norms": (
        lambda x, *layers: joined(*(layer(x) for layer in layers)),
        nn.LayerNorm(SIGNALS), nn.InstanceNorm1d(WINDOW), trained(nn.BatchNorm1d(WINDOW)), nn.PReLU(),
    ),
    "recurrent": (
        lambda x, *layers: joined(*(layer(x)[0] for layer in layers)),
        *(kind(SIGNALS, 4, batch_first=True) for kind in (nn.RNN, nn.GRU, nn.LSTM)),
    ),
    "products": (
        lambda x, wide,
        narrow: joined(x @ x.transpose(1, 2), narrow(wide(x.flatten(1)).relu()), x @ x[:, 0, :, None]),
        nn.Linear(WINDOW * SIGNALS, 43), nn.Linear(43, 17),
    ),
    "doubles": (lambda x: (x.double() ** 2).sum(1),),
}  # fmt: skip


def assert_alike(graph, window=WINDOW):
    expected = OnnxModel(graph)(ROWS)
    np.testing.assert_allclose(
        compiled(graph, window)(ROWS), expected, atol=3e-6 * np.abs(expected).max() + 3e-5
    )


@pytest.mark.parametrize("name", CASES)
def test_operators(name):
    assert_alike(graph_of(CASES[name][0], SIGNALS, WINDOW, *CASES[name][1:]))


def random_step(rng, a, b):
    def constant(*shape):
        return torch.tensor(rng.normal(size=shape) / np.sqrt(shape[0])).float()

    rows, columns = int(a.shape[1]), int(a.shape[2])
    alike = (rows, columns) == (int(b.shape[1]), int(b.shape[2]))
    steps = [
        lambda: a.tanh() * constant(columns),
        lambda: a * b.sigmoid() if alike else a.relu(),
        lambda: a - a.mean(int(rng.integers(1, 3)), keepdim=True) + 1,
        lambda: a @ constant(columns, int(rng.integers(2, 20))),
        lambda: a.transpose(1, 2),
        lambda: a.reshape(-1, columns, rows),
        lambda: a[:, :, rng.integers(columns, size=6).tolist()],
        lambda: torch.cat([a[:, 1:], -a[:, :2]], dim=1),
        lambda: (a @ a.transpose(1, 2) / columns).softmax(2) @ a,
        lambda: a + b if alike else a * a.amax(2, keepdim=True).cos(),
    ]
    return steps[rng.integers(len(steps))]()


def random_network(seed):
    """Steps that each take any earlier results, so that every way of merging stages turns up."""

    def function(x):
        rng, made = np.random.default_rng(seed), [x]
        for _ in range(24):
            made.append(random_step(rng, *(made[max(0, len(made) - rng.geometric(0.4))] for _ in range(2))))
        return joined(made[-1], made[-5], made[-11])

    return function


@pytest.mark.parametrize("seed", range(12))
def test_random_networks(seed):
    assert_alike(graph_of(random_network(seed), SIGNALS, WINDOW))


WIDE = np.geomspace(1e-30, 1e30, 2000)
FUNCTIONS = {
    "Exp": (np.exp, np.linspace(-87, 88, 4000), 0),
    "Log": (np.log, np.r_[WIDE, np.linspace(0.5, 2, 1998), 1e-42, 0], 0),
    "Sqrt": (np.sqrt, np.r_[WIDE, np.linspace(0, 4, 1998), 3e38, np.inf], 0),
    "Tanh": (np.tanh, np.r_[WIDE, np.linspace(-3, 3, 2000)], 0),
    "Asinh": (np.arcsinh, np.r_[WIDE, np.linspace(-3, 3, 2000)], 0),
    "Softplus": (lambda x: np.logaddexp(0, x), np.r_[WIDE, np.linspace(-30, 30, 2000)], 0),
    "Sigmoid": (scipy.special.expit, np.r_[WIDE, np.linspace(-80, 30, 2000)], 0),
    "Erf": (scipy.special.erf, np.r_[WIDE, np.linspace(-5, 5, 2000)], 2e-6),
    "Cos": (np.cos, np.r_[np.linspace(-7, 7, 2000), np.linspace(-2e4, 2e4, 2000)], 5e-7),
    "Sin": (np.sin, np.r_[np.linspace(-7, 7, 2000), np.linspace(-2e4, 2e4, 2000)], 5e-7),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_good_to_a_few_roundings(name):
    exact, inputs, absolute = FUNCTIONS[name]
    graph, inputs = Graph(1), np.float32(inputs)
    found = compiled(graph.serialise(graph.op("Reshape", graph.op(name, "rows"), [-1])))(inputs[:, None])
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(found, exact(np.float64(inputs)), rtol=3e-6, atol=absolute)


def test_an_index_out_of_range_stays_in_its_table():
    graph = Graph(1)
    index = graph.op("Cast", graph.op("Reshape", "rows", [-1]), to=7)
    model = compiled(graph.serialise(graph.op("Gather", np.float32([1, 2, 3]), index)))
    assert model(np.float32([[1], [-1], [1e30], [-1e30]])).tolist() == [2, 3, 3, 1]


@pytest.mark.parametrize(
    ("function", "layers", "words"),
    [
        (lambda x: x.atan(), (), "no operator Atan"),
        (
            lambda x, gru: gru(x)[0],
            [nn.GRU(SIGNALS, 2, bidirectional=True, batch_first=True)],
            "GRU with direction",
        ),
    ],
)
def test_what_has_no_rule_is_named(function, layers, words):
    with pytest.raises(Skip, match=words):
        Program(graph_of(function, SIGNALS, WINDOW, *layers), WINDOW)


def test_work_on_a_row_is_not_done_again_for_each_window():
    layer = nn.Linear(SIGNALS, 200)

    def network(rows):
        return layer(rows).tanh().sum(1, keepdim=True)

    class Module(nn.Module):
        def forward(self, rows):
            return functional.avg_pool1d(network(rows).T[None], 50, 1)[0, 0]

    layer.requires_grad_(False)
    assert Program(export(Module(), SIGNALS, 50), 50).work < 3 * SIGNALS * 200
