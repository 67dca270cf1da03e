"""Names a suspect for a model that gives no `blame`.

The Python monitor scores such a model again for each signal, with its earlier values put back. A periodic
task has no time for that, so the C suspects the signal that jumped most, or parted most from those it goes
with.
"""

from dataclasses import dataclass

import numpy as np

from engine.codegen.builder import Builder, Tensor
from engine.codegen.ir import Array, Expr, Offsets, apply
from engine.codegen.operators.arithmetic import larger, magnitude
from engine.codegen.operators.layers import products
from engine.data.model import Part
from engine.detectors.scaler import Standardiser

_PARTNERS, _MOST_VALUES = 4, 1_000_000
_HIGH, _RIDGE, _FINEST, _LARGEST = 0.999, 1e-3, 0.02, 1e6


@dataclass(frozen=True, eq=False)
class FallbackBlame:
    """In z-scores. A signal's residual is its `weights` on its `members`, and `steps` are its high steps."""

    standardiser: Standardiser
    members: Offsets
    weights: Array
    steps: Array

    @classmethod
    def of(cls, train: Part) -> FallbackBlame:
        standardiser, sample = Standardiser.of(train.rows), train.sampled(_MOST_VALUES)
        z = standardiser(sample.rows).astype(np.float64)
        gram, own = z.T @ z / len(z), np.arange(z.shape[1])[:, None]
        likeness = np.where(own == own.T, -1, np.abs(gram))
        partners = np.argsort(-likeness, axis=1, kind="stable")[:, : min(_PARTNERS, len(own) - 1)]
        among = gram[partners[:, :, None], partners[:, None, :]] + _RIDGE * np.eye(partners.shape[1])
        slopes = np.linalg.solve(among, gram[own, partners][..., None])[..., 0]
        members, weights = np.hstack([own, partners]), np.hstack([np.ones(own.shape), -slopes])
        residuals, steps = (z[:, members] * weights).sum(axis=2), np.diff(z, axis=0, prepend=z[:1])
        high, steps = (np.quantile(np.abs(each), _HIGH, axis=0) + _FINEST for each in (residuals, steps))
        return cls(standardiser, members, weights / high[:, None], steps)

    def blame(self, builder: Builder, row: Tensor) -> Tensor:
        """The state's member `previous` has to start as NaN, from which there is no step."""

        def standardised(x: Expr, mean: Expr, scale: Expr, limit: Expr) -> Expr:
            return apply("clamp_abs", (x - mean) / scale, limit)

        def term(residual: Expr, z: Expr, last: Expr, gain: Expr) -> Expr:
            return magnitude(residual) + larger(magnitude(z - last) * gain, 0)

        mean, scale, limit = self.standardiser
        z = builder.map(standardised, row, *map(Tensor.of, (mean, scale, np.minimum(limit, _LARGEST))))
        previous = Tensor.empty(row.shape, name="previous", carried=True)
        residuals = products(builder, z[self.members], Tensor.of(self.weights))
        blame = builder.map(term, residuals, z, previous, Tensor.of(1 / self.steps))
        builder.carry([previous], [z])
        return blame
