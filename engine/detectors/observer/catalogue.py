"""The observer's registry entry."""

from engine.detectors.spec import Detector, Param, Role, smooth

OBSERVER = Detector(
    "observer",
    "Predicts each signal from related ones and from its own past; scores the largest residual",
    "engine.detectors.observer.detector",
    (
        Param(
            "partners",
            10,
            "other signals that predict each one",
            Role.WORK,
            0,
            256,
            below="signals",
            span=(1, 24),
        ),
        Param("hidden", 32, "hidden units per signal", Role.WIDTH, maximum=256, span=(2, 64)),
        Param(
            "memory",
            16,
            "rows in the slower running mean; it settles in four times as many",
            None,
            4,
            1024,
            span=(6, 96),
        ),
        Param("steps", 2000, "optimiser steps", Role.WORK, span=(400, 4000)),
        Param("batch", 256, "rows per step", maximum=4096),
        Param("rate", 1e-2, "Adam's highest learning rate", minimum=1e-6, maximum=0.1, span=(4e-3, 3e-2)),
        smooth(),
    ),
    version=3,
    cost=6,
    default=True,
    serial=True,
)
