"""What every fit needs: repeatable randomness, batches of windows, and a quick optimiser."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from engine.data.model import Part
from engine.detectors.model import Skip
from engine.detectors.neural.network import Network

_LONGEST_GRADIENT = 1.0


@contextmanager
def fitting(seed: int) -> Iterator[None]:
    """Seeds torch on every device, and flushes denormals, which slow a CPU many times over.

    Build the network inside this block and on the CPU, so that it starts alike on every device.
    """
    torch.manual_seed(seed)
    torch.backends.cudnn.deterministic = True
    # Scoring does without TF32, and a bank that is embedded with it would lie beside its own patches.
    torch.backends.cudnn.allow_tf32 = False
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Sampler:
    """Random windows of a training part, standardised and on the device. None spans two segments.

    It fits the network's scaler and moves the network to the device.
    """

    def __init__(self, network: Network, train: Part, seed: int, device: str, least: int = 1) -> None:
        self.starts = train.window_starts(network.window)
        if len(self.starts) < least:
            raise Skip(
                f"the training part has {len(self.starts)} unbroken windows of {network.window} rows, "
                f"and fitting needs {least}"
            )
        self.rows = torch.as_tensor(network.scaler.fit(train.rows), device=device)
        network.to(device)
        self.rng = np.random.default_rng(seed)
        self._offsets = np.arange(network.window)

    def at(self, starts: NDArray[np.int64]) -> Tensor:
        """The windows `[len(starts), window, signals]` that begin at these rows."""
        index = torch.as_tensor(starts[:, None] + self._offsets, device=self.rows.device)
        return nn.functional.embedding(index, self.rows)

    def draw(self, count: int) -> Tensor:
        return self.at(self.rng.choice(self.starts, count))

    def draw_series(self, count: int) -> Tensor:
        """`[count, window]`, each of one signal."""
        signals = self.rows.shape[1]
        index = (self.rng.choice(self.starts, (count, 1)) + self._offsets) * signals
        index += self.rng.integers(signals, size=(count, 1))
        return self.rows.take(torch.as_tensor(index, device=self.rows.device))


def adam(parameters: Iterable[Tensor], rate: float, decay: float = 0.0) -> torch.optim.AdamW:
    """Adam in one kernel call a step; with a weight `decay` it is AdamW."""
    return torch.optim.AdamW(parameters, lr=rate, weight_decay=decay, fused=True)


class ScheduledAdam:
    """Adam over a known number of steps, with clipped gradients.

    The rate climbs for the first twentieth and then falls in a line to zero: in a few hundred steps that
    gets much further than a constant rate.
    """

    def __init__(self, parameters: Iterable[Tensor], rate: float, steps: int) -> None:
        self.parameters = list(parameters)
        self.optimiser = adam(self.parameters, rate)
        self.rates = (rate * min(20 * (step + 1) / steps, 1 - step / steps) for step in range(steps))

    def step(self, loss: Tensor) -> None:
        """Moves this optimiser's parameters, and no others, down the loss."""
        self.optimiser.param_groups[0]["lr"] = next(self.rates)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=self.parameters)
        nn.utils.clip_grad_norm_(self.parameters, _LONGEST_GRADIENT)
        self.optimiser.step()


def epoch_numbers(steps: int, epochs: int) -> list[int]:
    """Each step's epoch, from 1. An epoch is an equal share of the steps, whatever the recording's length."""
    return [1 + step * min(epochs, steps) // steps for step in range(steps)]


def _warm_up() -> None:
    """torch loads its compiler, for a second or more, on the first optimiser. That is no training time."""
    weight = torch.zeros(1, requires_grad=True)
    ScheduledAdam([weight], 1.0, 1).step(weight.sum())


_warm_up()
