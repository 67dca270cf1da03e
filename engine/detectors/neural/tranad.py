"""TranAD: Tuli, Casale and Jennings, VLDB 2022, as their code has it."""

from torch import Tensor, nn

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import (
    NetworkWithBlame,
    Range,
    package,
    positions,
    signals_of,
    squared_errors,
    windows,
    with_weights,
)
from engine.detectors.neural.training import Sampler, ScheduledAdam, epoch_numbers, fitting
from engine.detectors.spec import Params


class Attention(nn.Module):
    """x + MultiHeadAttention(x, source). Each has the rows of all windows: `[n * rows, model]`.

    A window has so many `queries` in x, and all its rows in the source.
    """

    def __init__(self, params: Params, queries: int) -> None:
        super().__init__()
        model, heads = params["model"], params["heads"]
        self.query_shape, self.key_shape = (
            (-1, rows, heads, model // heads) for rows in (queries, params["window"])
        )
        self.query, self.value, self.out = (nn.Linear(model, model) for _ in range(3))
        self.key = nn.Linear(model, model, bias=False)  # Softmax would cancel a bias here.

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        query = self.query(x).view(self.query_shape).transpose(1, 2)
        key = self.key(source).view(self.key_shape).transpose(1, 2)
        value = self.value(source).view(self.key_shape).transpose(1, 2)
        weights = (query @ key.transpose(2, 3) * self.key_shape[3] ** -0.5).softmax(-1)
        result: Tensor = x + self.out((weights @ value).transpose(1, 2).reshape(-1, self.out.in_features))
        return result


def _feed_forward(params: Params, outputs: int) -> nn.Sequential:
    hidden = params["feed_forward"]
    return nn.Sequential(nn.Linear(params["model"], hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class EncoderLayer(nn.Module):
    def __init__(self, params: Params) -> None:
        super().__init__()
        self.attention = Attention(params, params["window"])
        self.feed_forward = _feed_forward(params, params["model"])

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(x, x)
        result: Tensor = x + self.feed_forward(x)
        return result


class Decoder(nn.Module):
    """The last row asks the encoded window for its own reconstruction, which comes as logits."""

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__()
        self.attention = Attention(params, queries=1)
        self.feed_forward = _feed_forward(params, signals)

    def forward(self, last: Tensor, encoded: Tensor) -> Tensor:
        logits: Tensor = self.feed_forward(self.attention(last, encoded))
        return logits


class TranAd(NetworkWithBlame):
    positions: Tensor

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"])
        self.range = Range(signals)
        self.embed = nn.Linear(signals, params["model"])
        self.embed_focus = nn.Linear(signals, params["model"], bias=False)
        self.register_buffer("positions", positions(self.window, params["model"]), persistent=False)
        self.encoder = nn.Sequential(*(EncoderLayer(params) for _ in range(params["layers"])))
        self.first, self.second = Decoder(signals, params), Decoder(signals, params)

    def phases(self, seen: Tensor, embedded: Tensor) -> tuple[Tensor, Tensor]:
        """The two reconstructions of each window's last row. The second knows how far the first is off."""
        x, last = (embedded + self.positions).flatten(0, 1), embedded[:, -1]
        first = self.range.squash(self.first(last, self.encoder(x)))
        focus = squared_errors(first[:, None], seen).view(-1, self.signals)
        return first, self.range.squash(self.second(last, self.encoder(x + self.embed_focus(focus))))

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        standardised = self.scaler(rows)
        seen = self.range.clip(standardised)
        _, second = self.phases(windows(seen, self.window), windows(self.embed(seen), self.window))
        squares = squared_errors(standardised[self.window - 1 :], second)
        return squares.mean(1), squares

    def loss(self, batch: Tensor, epoch: int) -> Tensor:
        first, second = (
            squared_errors(batch[:, -1], each).mean() for each in self.phases(batch, self.embed(batch))
        )
        return first / epoch + (1 - 1 / epoch) * second


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = TranAd(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device)
        network.range.fit(sampler.rows)
        for decoder in (network.first, network.second):
            network.range.centre(decoder.feed_forward[-1])
        optimiser = ScheduledAdam(network.parameters(), params["rate"], params["steps"])
        for epoch in epoch_numbers(params["steps"], params["epochs"]):
            optimiser.step(network.loss(sampler.draw(params["batch"]), epoch))
    return package(network, chunk=64)


def restore(weights: Weights, params: Params) -> nn.Module:
    return with_weights(TranAd(signals_of(weights), params), weights)
