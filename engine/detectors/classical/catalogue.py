"""The baseline and the classical detectors, as planning sees them."""

from engine.detectors.spec import Detector, Param, smooth


def _classical(name: str, summary: str, cost: float, *params: Param) -> Detector:
    module = f"engine.detectors.classical.{name}"
    return Detector(name, summary, module, params, cost=cost, default=True, refit=True)


CLASSICAL = (_classical("zscore", "Mean squared z-score, smoothed: the baseline to beat", 0.5, smooth(10)),)
