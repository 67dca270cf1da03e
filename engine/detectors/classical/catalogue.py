"""The baseline and the classical detectors, as planning sees them."""

from engine.detectors.spec import Detector, Param, Role, smooth


def _classical(name: str, summary: str, cost: float, *params: Param, version: int = 1) -> Detector:
    module = f"engine.detectors.classical.{name}"
    return Detector(
        name,
        summary,
        module,
        params,
        version=version,
        cost=cost,
        default=True,
        refit=True,
        serial=name != "lof",
    )


CLASSICAL = (
    _classical("zscore", "Mean squared z-score: the baseline to beat", 0.5, smooth(), version=2),
    _classical(
        "hbos",
        "Sum of −log histogram densities, one histogram per signal",
        0.5,
        Param("bins", 30, "equal-width bins per signal", Role.WORK, minimum=2, maximum=10_000),
        smooth(),
    ),
    _classical("copod", "Skew-corrected tail probabilities under the training distributions", 0.8, smooth()),
    _classical(
        "lof",
        "Local outlier factor against a reference set of training rows",
        3,
        Param(
            "references",
            24_000,
            "most training rows to keep",
            Role.WORK,
            minimum=2,
            maximum=200_000,
            at_most="rows",
            span=(100, 48_000),
        ),
        Param(
            "neighbours",
            50,
            "neighbours of each row",
            Role.WORK,
            maximum=500,
            below="references",
            span=(2, 100),
        ),
        smooth(),
        version=3,
    ),
    _classical(
        "iforest",
        "Isolation Forest: how few random splits set a row apart",
        1.2,
        Param("trees", 100, "trees, each grown on 256 rows", Role.WORK, maximum=5_000),
        smooth(),
    ),
    _classical(
        "pca",
        "Reconstruction error outside the leading principal components",
        0.5,
        Param(
            "variance",
            0.9,
            "share of the variance that the components hold",
            minimum=0,
            maximum=1,
            choices=(0.5, 0.7, 0.8, 0.9, 0.95, 0.99),
        ),
        smooth(),
        version=2,
    ),
)
