"""Learns, per signal, four residuals and how large each may be, from the tracker's distances."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from engine.detectors.neural.training import ScheduledAdam
from engine.detectors.observer.tracker import Tap
from engine.detectors.spec import Params

_TAPS = len(Tap)
_LEAST_RIDGE, _RIDGE_ROWS = 1e-3, 300
_MOST_ROWS_FOR_SUMS = 30_000
_LEAST_SPREAD, _LEAST_TICKS = 0.3, 0.3
_ROWS_A_STEP = 25


class ResidualKind(NamedTuple):
    """A residual is what stays unexplained of a `target`, by the partners and by the signal's own `past`.

    Each is a combination of the signal's distances from its taps. In the past, the newest value cancels.
    One that lingers after a fault has ended adds at `most` so much to the score.
    """

    target: Tensor
    past: tuple[Tensor, ...]
    weight: float
    most: float = 1e37


_LEVEL, _FROM_LAST, _FROM_QUICK, _FROM_SLOW = torch.eye(_TAPS, dtype=torch.float64)
KINDS = (
    ResidualKind(_FROM_LAST, tuple(each - _FROM_LAST for each in (_LEVEL, _FROM_QUICK, _FROM_SLOW)), 0.7),
    ResidualKind(_FROM_SLOW, (_LEVEL - _FROM_SLOW,), 0.7, 1),
    ResidualKind(_LEVEL, (), 1),
    ResidualKind(_LEVEL - _FROM_SLOW, (), 1, 1),
)
"""The last step, the recent move, the value, and the running mean, in which a brief mismatch is lost."""


class Predictor(nn.Module):
    """A small network per signal, from its partners' distances `[signals, n, inputs]` and its own."""

    def __init__(self, distances: Tensor, resolution: Tensor, params: Params) -> None:
        super().__init__()
        signals, hidden = distances.shape[1], params["hidden"]
        sample = distances[:: -(-len(distances) // _MOST_ROWS_FOR_SUMS)].double()
        self.size = (sample.square().mean(0).sqrt() + resolution[:, None] / 3).float()
        self.partners = _partners(sample / self.size, params["partners"])
        self.members = torch.cat([self.partners, torch.arange(signals)[:, None]], dim=1)
        self.linear, error = self._regression(sample, _LEAST_RIDGE + _RIDGE_ROWS / len(distances))
        self.tick = resolution[:, None, None]
        self.usual = error + self.tick / 10
        inputs = self.partners.shape[1] * _TAPS
        self.first = nn.Parameter(torch.randn(signals, inputs, hidden) / max(1, inputs) ** 0.5)
        self.bias = nn.Parameter(0.3 * torch.randn(signals, 1, hidden))
        self.correction = nn.Parameter(torch.zeros(signals, hidden, len(KINDS)))
        self.widening = nn.Parameter(torch.full((signals, hidden + 1, len(KINDS)), -3.0))
        self.widening.data[:, -1] = 0

    def _regression(self, sample: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
        """The weights `[signals, inputs, kinds]` that give each linear residual, and its size."""
        flat, index = sample.flatten(1), (self.members[..., None] * _TAPS + torch.arange(_TAPS)).flatten(1)
        gram = (flat.T @ flat / len(flat))[index[:, :, None], index[:, None, :]]
        others, weights = index.shape[1] - _TAPS, []
        for kind in KINDS:
            past = torch.stack([*kind.past, 0 * kind.target])
            basis = torch.cat([torch.eye(others, others + _TAPS), functional.pad(past, (others, 0))])
            target = functional.pad(kind.target, (others, 0))
            products = basis @ gram @ basis.T
            least = functional.pad(self.size[self.partners].flatten(1).square(), (0, len(past)), value=1e-6)
            penalty = ridge * torch.maximum(products.diagonal(dim1=1, dim2=2), least)
            found = torch.linalg.solve(products + penalty.diag_embed(), (gram @ target @ basis.T)[..., None])
            weights.append(target - found[..., 0] @ basis)
        linear = torch.stack(weights, dim=2)
        error = (linear * (gram @ linear)).sum(1, keepdim=True).clamp(min=0).sqrt()
        return linear.float(), error.float()

    def inputs(self, distances: Tensor) -> Tensor:
        """`[n, signals, taps]` to `[signals, n, inputs]`."""
        return distances.permute(1, 2, 0).contiguous()[self.members].flatten(1, 2).transpose(1, 2)

    def layers(self) -> tuple[Tensor, Tensor, Tensor]:
        """The weights of the hidden units, of their correction, and of the spread with its constant."""
        first = self.first / self.size[self.partners].flatten(1)[..., None]
        least = functional.pad(
            _LEAST_SPREAD * self.usual + _LEAST_TICKS * self.tick, (0, 0, self.bias.shape[2], 0)
        )
        return first, self.correction * self.usual, self.widening.exp() * self.usual + least

    def forward(self, distances: Tensor) -> tuple[Tensor, Tensor]:
        """The residuals and their spreads, `[signals, n, kinds]`.

        No hidden unit lowers a spread, so conditions far from those of training widen it.
        """
        inputs, (first, correction, widening) = self.inputs(distances), self.layers()
        hidden = torch.baddbmm(self.bias, inputs[..., :-_TAPS], first).relu()
        residuals = torch.baddbmm(inputs @ self.linear, hidden, correction)
        return residuals, torch.baddbmm(widening[:, -1:], hidden, widening[:, :-1])

    def learn(self, distances: Tensor, params: Params) -> None:
        """By the Gaussian likelihood. A short recording gets fewer steps, or it would be learnt by heart."""
        steps = min(params["steps"], len(distances) // _ROWS_A_STEP)
        optimiser = ScheduledAdam(self.parameters(), params["rate"], steps)
        for _ in range(steps):
            residuals, spreads = self(distances[torch.randint(len(distances), (params["batch"],))])
            optimiser.step((spreads.log() + (residuals / spreads).square() / 2).mean())


def _partners(sample: Tensor, count: int) -> Tensor:
    """`[signals, count]`: the others that go most closely with each signal, in level and in movement."""
    likeness = sum((tap.T @ tap / len(tap)).square() for tap in sample.unbind(2))
    return torch.as_tensor(likeness).fill_diagonal_(-1).argsort(descending=True, stable=True)[:, :count]
