"""What every network is made of: a scaler, windows cut inside the graph, and weights that travel."""

import numpy as np
import torch
from torch import Tensor, nn

from engine.data.model import Rows
from engine.detectors.model import Model, Weights
from engine.detectors.neural.export import export
from engine.detectors.scaler import LARGEST_Z, Standardiser


class Scaler(nn.Module):
    """Raw rows to z-scores, by plain arithmetic that quantisation leaves in float."""

    mean: Tensor
    scale: Tensor
    limit: Tensor

    def __init__(self, signals: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(signals))
        self.register_buffer("scale", torch.ones(signals))
        self.register_buffer("limit", torch.full((signals,), LARGEST_Z))

    def fit(self, rows: Rows) -> Rows:
        """Gives their z-scores."""
        standardiser = Standardiser.of(rows)
        for name, values in standardiser._asdict().items():
            self.get_buffer(name).copy_(torch.as_tensor(values))
        return standardiser(rows)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.minimum(torch.maximum((rows - self.mean) / self.scale, -self.limit), self.limit)


class Range(nn.Module):
    """Each signal's training range in z-scores, widened by one on both sides."""

    low: Tensor
    high: Tensor

    def __init__(self, signals: int) -> None:
        super().__init__()
        self.register_buffer("low", -torch.ones(signals))
        self.register_buffer("high", torch.ones(signals))

    def fit(self, z: Tensor) -> None:
        self.low.copy_(z.amin(0) - 1)
        self.high.copy_(z.amax(0) + 1)

    def clip(self, z: Tensor) -> Tensor:
        """What the layers get to see. Errors are taken against the unclipped value, so size still counts."""
        return torch.minimum(torch.maximum(z, self.low), self.high)

    def squash(self, logits: Tensor) -> Tensor:
        """A sigmoid onto the range, which is what one onto 0 to 1 is for min-max scaled data."""
        return torch.sigmoid(logits) * (self.high - self.low) + self.low

    def centre(self, layer: nn.Module) -> None:
        """Starts the layer before `squash` at the mean: mid-range is far from it for a spiky signal."""
        layer.get_parameter("bias").detach().copy_(torch.log(-self.low / self.high))


class Network(nn.Module):
    """A module whose `forward` takes raw rows `[n + window - 1, signals]` to `[n]` scores."""

    def __init__(self, signals: int, window: int) -> None:
        super().__init__()
        self.signals, self.window = signals, window
        self.scaler = Scaler(signals)


class NetworkWithBlame(Network):
    """A network whose score is made of a term per signal."""

    def explain(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The scores `[n]`, and each signal's blame `[n, signals]`."""
        raise NotImplementedError

    def forward(self, rows: Tensor) -> Tensor:
        return self.explain(rows)[0]


def window_index(rows: Tensor, window: int) -> Tensor:
    """The row numbers `[n, window]` of every window, with n left open in an exported graph."""
    first = torch.arange(rows.shape[0] - (window - 1), device=rows.device)
    return first[:, None] + torch.arange(window, device=rows.device)


def windows(rows: Tensor, window: int) -> Tensor:
    """`[n + window - 1, ...]` to `[n, window, ...]`."""
    return rows[window_index(rows, window)]


def positions(window: int, features: int) -> Tensor:
    """The sinusoidal position encoding `[window, features]` of Vaswani et al. 2017."""
    feature = torch.arange(features)
    angles = torch.arange(window)[:, None] / 10_000 ** (feature // 2 * 2 / features)
    return torch.where(feature % 2 == 0, angles.sin(), angles.cos())


def distance(first: Tensor, second: Tensor) -> Tensor:
    """The root mean square difference between windows: `[n, ...]` to `[n]`."""
    return root_mean(squared_errors(first, second))


def squared_errors(first: Tensor, second: Tensor) -> Tensor:
    difference = (first - second).flatten(1)
    return difference * difference


def root_mean(squares: Tensor) -> Tensor:
    return (squares.mean(1) + 1e-12).sqrt()  # The root has no gradient at zero.


def package(network: Network, chunk: int, delay: int = 0) -> Model:
    """The model of a trained network, which is left on the CPU in eval mode."""
    network.cpu().eval().requires_grad_(False)
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return Model(
        export=lambda: export(network, network.signals, network.window),
        parameters=sum(array.size for array in weights.values() if array.dtype == np.float32),
        window=network.window,
        delay=delay,
        chunk=chunk,
        weights=weights,
    )


def signals_of(weights: Weights) -> int:
    return len(weights["scaler.mean"])


def with_weights(network: Network, weights: Weights) -> Network:
    """The network as `package` saw it."""
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval().requires_grad_(False)
