"""TimesNet: Wu, Hu, Liu, Zhou, Wang and Long, ICLR 2023. Sequences are `[n, window, features]`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from engine.data.model import Part
from engine.detectors.model import Model, Skip, Weights
from engine.detectors.neural.network import (
    NetworkWithBlame,
    package,
    positions,
    signals_of,
    windows,
    with_weights,
)
from engine.detectors.neural.training import Sampler, ScheduledAdam, fitting
from engine.detectors.spec import Params

_SPECTRUM_WINDOWS = 256
_LEAST_VARIANCE = 1e-5


class Inception(nn.Module):
    """The mean of parallel convolutions of sizes 1, 3, 5... is one convolution with their mean kernel."""

    def __init__(self, largest: Tensor) -> None:
        super().__init__()
        outputs, inputs, size, _ = largest.shape
        kernels = (torch.empty(outputs, inputs, side, side) for side in range(size - 2, 0, -2))
        self.smaller = nn.ParameterList(nn.init.kaiming_normal_(kernel, mode="fan_out") for kernel in kernels)
        nn.init.kaiming_normal_(largest, mode="fan_out")

    def forward(self, largest: Tensor) -> Tensor:
        padded = (functional.pad(kernel, [margin] * 4) for margin, kernel in enumerate(self.smaller, 1))
        return sum(padded, largest) / (len(self.smaller) + 1)


class TimesBlock(nn.Module):
    basis: Tensor

    def __init__(self, params: Params, frequencies: list[int]) -> None:
        super().__init__()
        self.window, self.model, self.reach = params["window"], params["model"], params["kernels"] - 1
        periods = (self.window // frequency for frequency in frequencies)
        self.grids = [(math.ceil(self.window / period), period) for period in periods]
        self.widen = nn.Conv2d(self.model, params["feed_forward"], 2 * self.reach + 1)
        self.narrow = nn.Conv2d(params["feed_forward"], self.model, 2 * self.reach + 1)
        angles = 2 * math.pi / self.window * torch.tensor(frequencies)[:, None] * torch.arange(self.window)
        self.register_buffer("basis", torch.cat([angles.cos(), angles.sin()]), persistent=False)

    def shares(self, x: Tensor) -> tuple[Tensor, ...]:
        """Each period's weight `[n, 1, 1]`: the softmax of its amplitude in this window."""
        real, imaginary = torch.split((self.basis @ x).square(), len(self.grids), dim=1)
        amplitudes = (real + imaginary + 1e-12).sqrt().mean(2)
        return torch.split(amplitudes.softmax(1)[..., None], 1, dim=1)

    def fold(self, x: Tensor, cycles: int, period: int) -> Tensor:
        """`[n, model, cycles, period]`; zeros complete the last cycle."""
        if cycles * period > self.window:
            x = functional.pad(x, [0, 0, 0, cycles * period - self.window])
        return x.reshape(-1, cycles, period, self.model).permute(0, 3, 1, 2)

    def convolve(self, layer: nn.Conv2d, grid: Tensor, cycles: int, period: int) -> Tensor:
        """A same-size convolution, without the part of the kernel that could only meet padding."""
        down, across = min(self.reach, cycles - 1), min(self.reach, period - 1)
        kernel = self._taps(layer, down, down, across, across)
        return functional.conv2d(grid, kernel, layer.bias, padding=(down, across))

    def _taps(self, layer: nn.Conv2d, up: int, down: int, left: int, right: int) -> Tensor:
        centre = self.reach
        return layer.weight[:, :, centre - up : centre + down + 1, centre - left : centre + right + 1]

    def forward(self, x: Tensor) -> Tensor:
        total = x
        for (cycles, period), share in zip(self.grids, self.shares(x), strict=True):
            hidden = functional.gelu(self.convolve(self.widen, self.fold(x, cycles, period), cycles, period))
            grid = self.convolve(self.narrow, hidden, cycles, period)
            unfolded = grid.permute(0, 2, 3, 1).reshape(-1, cycles * period, self.model)
            total = total + share * (
                unfolded[:, : self.window] if cycles * period > self.window else unfolded
            )
        return total

    def last_row(self, x: Tensor) -> Tensor:
        """`forward(x)[:, -1:]`, from only the cells that reach it."""
        total, reach = x[:, -1:], self.reach
        for (cycles, period), share in zip(self.grids, self.shares(x), strict=True):
            row, column = divmod(self.window - 1, period)
            up, left, right = min(reach, row), min(reach, column), min(reach, period - 1 - column)
            top, start, stop = row - up - reach, column - left - reach, column + right + reach + 1
            patch = self.fold(x, cycles, period)[:, :, max(top, 0) :, max(start, 0) : stop]
            patch = functional.pad(patch, [max(-start, 0), max(stop - period, 0), max(-top, 0), reach])
            hidden = functional.gelu(self.widen(patch))
            cell = functional.conv2d(hidden, self._taps(self.narrow, up, 0, left, right), self.narrow.bias)
            total = total + share * cell.view(-1, 1, self.model)
        return total


def _stationary(batch: Tensor) -> tuple[Tensor, Tensor]:
    """Each window less its mean, and its spread `[n, 1, signals]`."""
    # Starting from the last row keeps a flat signal exactly flat, however far it lies from zero.
    shifted = batch - batch[:, -1:]
    centred = shifted - shifted.mean(1, keepdim=True)
    return centred, ((centred * centred).mean(1, keepdim=True) + _LEAST_VARIANCE).sqrt()


class TimesNet(NetworkWithBlame):
    positions: Tensor

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"])
        self.embed = nn.Linear(signals, 3 * params["model"], bias=False)
        self.register_buffer("positions", positions(self.window, params["model"]), persistent=False)
        self.blocks: list[TimesBlock] = []
        self.norm = nn.LayerNorm(params["model"])
        self.project = nn.Linear(params["model"], signals)

    def build(self, params: Params, frequencies: list[int]) -> None:
        """Adds the blocks, whose shape depends on the data. Frequencies are in cycles per window."""
        self.register_buffer("frequencies", torch.tensor(frequencies))
        self.blocks = [TimesBlock(params, frequencies) for _ in range(params["layers"])]
        self.layers = nn.ModuleList(self.blocks)

    def errors(self, batch: Tensor, last_only: bool) -> Tensor:
        """The reconstruction errors of every row `[n, window, signals]`, or of the last."""
        centred, spread = _stationary(batch)
        # A circular convolution over three rows.
        before, own, after = self.embed(centred / spread).split(self.project.in_features, dim=2)
        x = before.roll(1, 1) + own + after.roll(-1, 1) + self.positions
        for block in self.blocks[:-1]:
            x = self.norm(block(x))
        x = self.blocks[-1].last_row(x) if last_only else self.blocks[-1](x)
        errors: Tensor = self.project(self.norm(x)) * spread - (centred[:, -1:] if last_only else centred)
        return errors

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        squares = self.errors(windows(self.scaler(rows), self.window), last_only=True).square().flatten(1)
        return squares.mean(1), squares


def main_frequencies(batch: Tensor, count: int) -> list[int]:
    """The frequencies with the largest mean amplitude in these windows, strongest first."""
    centred, spread = _stationary(batch)
    amplitudes = torch.fft.rfft((centred / spread).cpu(), dim=1).abs().mean((0, 2))
    frequencies: list[int] = (amplitudes[1:].argsort(descending=True, stable=True)[:count] + 1).tolist()
    return frequencies


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    if params["periods"] > params["window"] // 2:
        raise Skip(f"{params['periods']} periods need a window of {2 * params['periods']} rows or more")
    with fitting(seed):
        network = TimesNet(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device)
        network.build(params, main_frequencies(sampler.draw(_SPECTRUM_WINDOWS), params["periods"]))
        layers = [layer for block in network.blocks for layer in (block.widen, block.narrow)]
        for layer in layers:
            parametrize.register_parametrization(layer, "weight", Inception(layer.weight))
        optimiser = ScheduledAdam(network.to(device).parameters(), params["rate"], params["steps"])
        for _ in range(params["steps"]):
            with parametrize.cached():
                errors = network.errors(sampler.draw(params["batch"]), last_only=False)
            optimiser.step(errors.square().mean())
        for layer in layers:
            parametrize.remove_parametrizations(layer, "weight")
    return package(network, chunk=64)


def restore(weights: Weights, params: Params) -> nn.Module:
    network = TimesNet(signals_of(weights), params)
    network.build(params, weights["frequencies"].tolist())
    return with_weights(network, weights)
