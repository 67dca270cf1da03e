"""KAN-AD: Zhou et al., ICML 2025. A window here is the rows of its differences and of the one forecast."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.data.model import Part
from engine.detectors.model import Model, Weights
from engine.detectors.neural.network import (
    NetworkWithBlame,
    Range,
    package,
    signals_of,
    windows,
    with_weights,
)
from engine.detectors.neural.training import Sampler, ScheduledAdam, fitting
from engine.detectors.spec import Params

_SERIES_A_CALL = 256
_FINEST = 1e-3


class KanAd(NetworkWithBlame):
    """All signals share its weights. Each series is a line of an image `[1, channels, series, length]`."""

    waves: Tensor
    harmonics: Tensor
    step: Tensor

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__(signals, params["window"] + 2)
        self.length: int = params["window"]
        harmonics, channels = torch.arange(1.0, params["order"] + 1)[:, None, None], 2 * params["order"] + 1
        waves = torch.cos(2 * math.pi * harmonics * torch.arange(self.length) / self.length)
        self.register_buffer("harmonics", harmonics, persistent=False)
        self.register_buffer("waves", waves, persistent=False)
        self.register_buffer("step", torch.ones(signals))
        self.range = Range(signals)
        self.first, self.second = (
            nn.Conv2d(channels, channels, (1, 3), padding=(0, 1), bias=False) for _ in range(2)
        )
        self.narrow = nn.Conv2d(channels, 1, 1, bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm2d(size) for size in (channels, channels, 1))
        self.project = nn.Linear(self.length, 1)

    def forecast(self, series: Tensor) -> Tensor:
        """`[series, length]` to the next value of each."""
        values = series[None]
        cosines = torch.cos(self.harmonics * values)
        expanded = torch.cat([self.waves.expand_as(cosines), cosines, values])[None]
        hidden = functional.gelu(self.norms[0](self.first(expanded)))
        hidden = functional.gelu(self.norms[1](self.second(hidden) + expanded))
        hidden = functional.gelu(self.norms[2](self.narrow(hidden) + values))
        forecast: Tensor = self.project(hidden.view(-1, self.length)).view(-1)
        return forecast

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        standardised = self.scaler(rows)
        seen = self.range.clip(standardised[:-1])
        series = (
            windows((seen[1:] - seen[:-1]) / self.step, self.length).transpose(1, 2).reshape(-1, self.length)
        )
        steps = standardised[self.window - 1 :] - standardised[self.window - 2 : -1]
        errors = torch.abs(steps / self.step - self.forecast(series).view(-1, self.signals))
        return errors.mean(1), errors


def fit(train: Part, params: Params, seed: int, device: str) -> Model:
    with fitting(seed):
        network = KanAd(train.rows.shape[1], params)
        sampler = Sampler(network, train, seed, device)
        network.range.fit(sampler.rows)
        firsts = torch.as_tensor(train.window_starts(2), device=device)
        usual = sampler.rows.diff(dim=0)[firsts].square_().mean(0).sqrt()
        network.step = torch.where(usual > 0, usual.clamp(min=_FINEST), 1)
        sampler.rows /= network.step
        optimiser = ScheduledAdam(network.parameters(), params["rate"], params["steps"])
        for _ in range(params["steps"]):
            steps = sampler.draw_series(params["batch"]).diff()
            optimiser.step((steps[:, -1] - network.forecast(steps[:, :-1])).square().mean())
    return package(network, chunk=max(1, _SERIES_A_CALL // network.signals))


def restore(weights: Weights, params: Params) -> nn.Module:
    return with_weights(KanAd(signals_of(weights), params), weights)
