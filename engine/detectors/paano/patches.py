"""From standardised rows to the encoder's input: the optional filters, then normalisation per patch."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from engine.data.model import Part
from engine.detectors.neural.network import Scaler
from engine.detectors.paano.encoder import padded
from engine.detectors.spec import Params

# About the largest value of a normalised patch, so that both kinds of channel can share one int8 range.
DIFFERENCE_LIMIT = 8.0
_MOST_GAIN = 4.0


def savgol_taps(length: int, order: int) -> NDArray[np.float64]:
    """The weights that give the value, at the last of `length` rows, of their least-squares polynomial."""
    powers = np.vander(np.linspace(-1, 0, length), min(order + 1, length), increasing=True)
    taps: NDArray[np.float64] = np.linalg.pinv(powers)[0]
    return taps


class TrailingFilter(nn.Module):
    """Savitzky-Golay over the latest `length` rows, from `[T, D]` to `[T - length + 1, D]`.

    It weighs the steps between rows and not the rows, so a flat stretch stays exactly flat at any level.
    """

    taps: Tensor

    def __init__(self, length: int, order: int) -> None:
        super().__init__()
        self.history = length - 1
        taps = -np.cumsum(savgol_taps(length, order))[:-1]
        self.register_buffer("taps", torch.tensor(taps, dtype=torch.float32).view(1, 1, -1, 1), False)

    def forward(self, rows: Tensor) -> Tensor:
        steps = rows[1:] - rows[:-1]
        return rows[self.history :] + nn.functional.conv2d(steps[None, None], self.taps)[0, 0]


class Channels(nn.Module):
    """Standardised rows `[T, D]` to `[T - history, C]`: levels, then differences, then zero padding."""

    levels: Tensor

    def __init__(self, signals: int, params: Params) -> None:
        super().__init__()
        length = params["savgol"]
        self.signals = signals
        self.floor: float = params["floor"]
        self.power: float = params["power"]
        self.filter = TrailingFilter(length, params["savgol_order"]) if length > 1 else nn.Identity()
        self.step_scaler = Scaler(signals) if params["differences"] else None
        self.history = length - 1 + bool(self.step_scaler)
        self.width = signals * (2 if self.step_scaler else 1)
        self.padding = padded(self.width) - self.width
        self.register_buffer("levels", (torch.arange(padded(self.width)) < signals).float(), persistent=False)

    def fit(self, rows: Tensor, train: Part) -> None:
        """Learns the usual size of a difference from `rows`, the standardised `train`."""
        if self.step_scaler:
            steps = self.filter(rows).diff(dim=0).cpu().numpy()
            self.step_scaler.fit(steps[train.window_starts(self.history + 1)])

    def forward(self, rows: Tensor) -> Tensor:
        rows = self.filter(rows)
        if self.step_scaler:
            steps = self.step_scaler(rows[1:] - rows[:-1]).clamp(-DIFFERENCE_LIMIT, DIFFERENCE_LIMIT)
            rows = torch.cat([rows[1:], steps], dim=1)
        return nn.functional.pad(rows, (0, self.padding)) if self.padding else rows

    def spliced(self, patches: Tensor) -> Tensor:
        """`[w, n, C]`. From some row on, one signal of each patch moves as it does in another patch.

        Its moves are larger or smaller. Among other signals, it is often foreign from the first row.
        """
        length, count, channels = patches.shape
        earliest = -length // 2 if self.signals > 1 else length // 4
        first = (
            torch.randint(earliest, 3 * length // 4 + 1, (1, count, 1))
            .clamp(0, length - 2)
            .to(patches.device)
        )
        signal = torch.randint(self.signals, (count, 1)).to(patches.device)
        rows, columns = (torch.arange(size, device=patches.device) for size in (length, channels))
        other = patches.roll(1, 1) * (_MOST_GAIN ** (2 * torch.rand(count, 1) - 1)).to(patches.device)
        jump = (patches - other).gather(0, first.expand(1, count, channels)) * self.levels
        taken = (rows[:, None, None] >= first) & (columns % self.signals == signal)
        return torch.where(taken, other + jump, patches)

    def normalise(self, patches: Tensor) -> Tensor:
        """Centres and scales each level within its patch, from `[w, n, C]` to `[n, w, C]`.

        A `power` below 1 keeps some of the patch's size, and a quiet signal's noise from reaching full size.
        Differences pass unchanged: their mean is the drift that they are there to show.
        With time as the first axis, every operation here runs over long contiguous stretches.
        """
        # The rounding error of a mean far from zero would be blown up into a shape, so start from zero.
        centred = patches - patches[:1]
        centred = centred - centred.mean(dim=0, keepdim=True)
        variance = (centred * centred).mean(dim=0, keepdim=True)
        normalised = centred * (variance + self.floor) ** (-self.power / 2)
        if self.step_scaler:
            normalised = normalised * self.levels + patches * (1 - self.levels)
        return normalised.transpose(0, 1).contiguous()
