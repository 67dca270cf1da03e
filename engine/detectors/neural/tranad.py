"""TranAD: Tuli, Casale and Jennings, VLDB 2022."""

import torch
from torch import Tensor, nn

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import (
    Explaining,
    Range,
    distance,
    package,
    positions,
    root_mean,
    signals_of,
    squared_errors,
    windows,
    with_weights,
)
from engine.detectors.neural.training import Descent, Sampler, epoch_numbers, fitting
from engine.detectors.spec import Params

_EPSILON = 1.05  # Plain reconstruction weighs this to the power of minus the epoch.
_HIDDEN = -1e9  # An attention logit that softmax turns into zero.


class Attention(nn.Module):
    """LayerNorm(x + MultiHeadAttention(x, source)), on the rows of all windows `[n * window, model]`."""

    mask: Tensor | None

    def __init__(self, params: Params, causal: bool = False) -> None:
        super().__init__()
        window, model, heads = params["window"], params["model"], params["heads"]
        self.split = (-1, window, heads, model // heads)
        self.query, self.value, self.out = (nn.Linear(model, model) for _ in range(3))
        self.key = nn.Linear(model, model, bias=False)  # Softmax would cancel a bias here.
        self.norm = nn.LayerNorm(model)
        mask = torch.full((window, window), _HIDDEN).triu(1) if causal else None
        self.register_buffer("mask", mask, persistent=False)

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        query = self.query(x).view(self.split).transpose(1, 2)
        key = self.key(source).view(self.split).transpose(1, 2)
        value = self.value(source).view(self.split).transpose(1, 2)
        logits = query @ key.transpose(2, 3) * self.split[3] ** -0.5
        weights = (logits if self.mask is None else logits + self.mask).softmax(-1)
        mixed = (weights @ value).transpose(1, 2).reshape(-1, self.out.in_features)
        result: Tensor = self.norm(x + self.out(mixed))
        return result


def _feed_forward(params: Params, outputs: int) -> nn.Sequential:
    hidden = params["feed_forward"]
    return nn.Sequential(nn.Linear(params["model"], hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class EncoderLayer(nn.Module):
    def __init__(self, params: Params) -> None:
        super().__init__()
        self.attention = Attention(params)
        self.feed_forward = _feed_forward(params, params["model"])
        self.norm = nn.LayerNorm(params["model"])

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(x, x)
        result: Tensor = self.norm(x + self.feed_forward(x))
        return result


def _against(x: Tensor) -> Tensor:
    """The same value with the opposite gradient."""
    return 2 * x.detach() - x


class TranAd(Explaining):
    positions: Tensor

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"])
        self.range = Range(signals)
        self.embed = nn.Linear(signals, params["model"])
        self.embed_focus = nn.Linear(signals, params["model"], bias=False)
        self.register_buffer("positions", positions(self.window, params["model"]), persistent=False)
        self.encoder = nn.Sequential(*(EncoderLayer(params) for _ in range(params["layers"])))
        self.masked = Attention(params, causal=True)
        self.cross = Attention(params)
        self.first = _feed_forward(params, signals)
        self.second = _feed_forward(params, signals)

    def decode(self, decoder: nn.Module, code: Tensor) -> Tensor:
        return self.range.squash(decoder(code)).view(-1, self.window, self.signals)

    def phases(self, seen: Tensor, embedded: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The code of phase 1, its reconstruction O1, and the code of phase 2, which knows O1's errors."""
        x = (embedded + self.positions).flatten(0, 1)
        queries = self.masked(x, x)  # It does not depend on the focus score, so both phases share it.
        code = self.cross(queries, self.encoder(x))
        first = self.decode(self.first, code)
        focus = (first - seen).abs().flatten(0, 1)
        return code, first, self.cross(queries, self.encoder(x + self.embed_focus(focus)))

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.scaler(rows)
        seen = self.range.clip(scores)
        _, first, focused = self.phases(windows(seen, self.window), windows(self.embed(seen), self.window))
        target = windows(scores, self.window)
        squares = squared_errors(target, first)
        scores = (root_mean(squares) + distance(target, self.decode(self.second, focused))) / 2
        return scores, squares.view(-1, self.window, self.signals).sum(1)

    def loss(self, batch: Tensor, epoch: int) -> Tensor:
        """Its gradient is that of L1 for decoder 1 and that of L2 for decoder 2, in one backward pass."""
        code, first, focused = self.phases(batch, self.embed(batch))
        plain = distance(batch, first) + distance(batch, self.decode(self.second, code))
        # Turned round on both sides of decoder 2, the gradient makes it alone enlarge this error.
        contested = distance(batch, _against(self.decode(self.second, _against(focused))))
        weight = _EPSILON**-epoch
        return (weight * plain + (1 - weight) * contested).mean()


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = TranAd(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device)
        network.range.fit(sampler.rows)
        for decoder in (network.first, network.second):
            network.range.centre(decoder[-1])
        descent = Descent(network.parameters(), params["rate"], params["steps"])
        for epoch in epoch_numbers(params["steps"], params["epochs"]):
            descent.step(network.loss(sampler.draw(params["batch"]), epoch))
    return package(network, chunk=64)


def restore(weights: Weights, params: Params) -> nn.Module:
    return with_weights(TranAd(signals_of(weights), params), weights)
