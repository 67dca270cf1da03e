"""PaAno's two sizes: one method with two sets of defaults."""

from engine.detectors.spec import NEURAL, Detector, Param, Role, smooth

LAYERS = (1, 2, 3, 4)


def _params(
    window: int,
    channels: tuple[int, ...],
    kernels: tuple[int, ...],
    projection: int,
    radius: int,
    margin: float,
    power: float,
    leak: float,
) -> tuple[Param, ...]:
    return (
        Param("window", window, "rows in a patch", Role.WINDOW, minimum=2, maximum=1024, one_signal=64),
        *(
            Param(f"channels{layer}", width, f"channels of convolution {layer}", Role.WIDTH, maximum=1024)
            for layer, width in zip(LAYERS, channels, strict=True)
        ),
        *(
            Param(f"kernel{layer}", taps, f"kernel length of convolution {layer}", maximum=31)
            for layer, taps in zip(LAYERS, kernels, strict=True)
        ),
        Param(
            "power",
            power,
            "a patch is divided by this power of its deviation",
            minimum=0,
            maximum=1,
            choices=(0.0, 0.5, 1.0),
        ),
        Param("floor", 1e-5, "added to a patch's variance, in training variances", minimum=1e-8),
        Param("leak", leak, "the activation's slope below zero; 0 is ReLU", minimum=0, maximum=1),
        Param("projection", projection, "outputs of the head that feeds the triplet loss", maximum=4096),
        Param("radius", radius, "a positive lies within this many rows of its anchor", maximum=1024),
        Param("margin", margin, "margin of the triplet loss, in cosine distance", minimum=0, maximum=2),
        Param("splices", 10.0, "weight of the loss that sets spliced patches apart", minimum=0, maximum=100),
        Param("shrink", 0.5, "an embedding is divided by this power of its length", minimum=0, maximum=1),
        Param("steps", 150, "optimiser steps", Role.WORK, span=(40, 300)),
        Param("batch", 64, "anchor patches per step", minimum=2, maximum=4096),
        Param("rate", 1e-3, "learning rate at the first step", minimum=0, maximum=1),
        Param("bank_share", 0.1, "bank entries per training patch", minimum=0, maximum=1),
        Param("bank_least", 500, "fewest entries, if there are that many patches", Role.WORK, maximum=65_536),
        Param("coreset", True, "build the bank piece by piece, within bank_limit", minimum=0, maximum=1),
        Param(
            "bank_limit",
            2048,
            "most entries that the coreset keeps",
            Role.WORK,
            maximum=65_536,
            span=(64, 4096),
        ),
        Param("neighbours", 3, "bank entries that a patch is compared with", maximum=100),
        Param("pq", False, "store the bank product-quantised", minimum=0, maximum=1),
        Param(
            "differences",
            False,
            "add first differences as channels, for drift",
            minimum=0,
            maximum=1,
            choices=(False, True),
        ),
        Param("savgol", 1, "rows in a trailing Savitzky-Golay filter; 1 is off", maximum=255),
        Param("savgol_order", 2, "degree of that filter's polynomial", minimum=0, maximum=5),
        smooth(),
    )


_MODULE = "engine.detectors.paano.detector"

PAANO: tuple[Detector, ...] = (
    Detector(
        "paano",
        "Distance of a patch's embedding from a bank of normal ones (Park and Kang 2026)",
        _MODULE,
        _params(64, (32, 64, 64, 64), (3, 3, 3, 3), projection=64, radius=5, margin=0.2, power=0.5, leak=0.1),
        runtimes=NEURAL,
        version=2,
        cost=8,
        default=True,
    ),
    Detector(
        "paano-large",
        "PaAno with its authors' normalisation and encoder of 0.3M parameters",
        _MODULE,
        _params(
            96, (128, 256, 128, 64), (7, 5, 3, 3), projection=256, radius=2, margin=0.5, power=1.0, leak=0.0
        ),
        runtimes=NEURAL,
        version=2,
        cost=60,
    ),
)
