"""The two synthetic datasets: one short drive with fast signals, and a fleet's day of slow ones."""

from itertools import count, islice

import numpy as np

from engine.data import fleet
from engine.data.inject import SHORT_FAULTS, inject
from engine.data.model import Entity, Part, Rows, Signal
from engine.data.source import DEMO
from engine.data.synthetic_car import MASS_KG, Drive

RATE_HZ = 100.0
ROWS = 40_000
SEED = 2026

_TARGETS_KMH = (0, 30, 50, 15, 45, 0, 35, 70, 90, 60, 100, 125, 110, 80, 50, 25, 0, 40, 60, 20)
_FLEET_RATE_HZ, _FLEET_ROWS, _ROADS_A_DRIVE = 5.0, 13_500, 4
_FLEET_ROLES = {fleet.TRAIN: 10, fleet.VALIDATION: 8, fleet.TEST: 8}
_FLEET_SIGNALS = (
    "vehicle_speed", "wheel_speed_fl", "wheel_speed_fr", "engine_speed", "gear", "accelerator_pedal",
    "manifold_pressure", "air_flow", "fuel_rate", "coolant_temperature",
)  # fmt: skip


def demo_vehicle() -> Entity:
    drive = Drive(np.random.default_rng(SEED), RATE_HZ, ROWS, _TARGETS_KMH)
    (signals, train), (_, healthy) = drive.record(), drive.record()
    test, events = inject(healthy, SEED, SHORT_FAULTS)
    note = f"A synthetic vehicle: one drive trains, and a second, with {len(events)} injected faults, tests."
    return Entity(DEMO, signals, train, test, events, RATE_HZ, (note,), healthy=healthy, whole_recording=True)


def demo_fleet() -> tuple[list[Entity], dict[str, tuple[str, ...]]]:
    """Its test drives, and every drive's name by its role. A drive takes 45 minutes, with its own load."""
    rng, names = np.random.default_rng(SEED), (f"drive-{number:02}" for number in count(1))
    roles = {role: tuple(islice(names, drives)) for role, drives in _FLEET_ROLES.items()}
    recorded = {role: [_fleet_drive(rng) for _ in drives] for role, drives in roles.items()}
    train, validation = (
        Part.join([rows for _, rows in recorded[role]]) for role in (fleet.TRAIN, fleet.VALIDATION)
    )
    note = (
        "A synthetic fleet: whole drives train, others set the alarm, and others, with injected faults, test."
    )
    entities = [
        Entity(
            name,
            signals,
            train,
            Part(rows),
            None,
            _FLEET_RATE_HZ,
            (note,),
            validation=validation,
            whole_recording=True,
        )
        for name, (signals, rows) in zip(roles[fleet.TEST], recorded[fleet.TEST], strict=True)
    ]
    return fleet.with_shared_faults(entities, SEED), roles


def _fleet_drive(rng: np.random.Generator) -> tuple[tuple[Signal, ...], Rows]:
    roads = [np.array(_TARGETS_KMH) * rng.uniform(0.6, 1.05) for _ in range(_ROADS_A_DRIVE)]
    drive = Drive(
        rng, _FLEET_RATE_HZ, _FLEET_ROWS, np.concatenate(roads).tolist(), MASS_KG + rng.uniform(0, 200)
    )
    signals, part = drive.record()
    kept = [at for at, signal in enumerate(signals) if signal.name in _FLEET_SIGNALS]
    return tuple(signals[at] for at in kept), np.ascontiguousarray(part.rows[:, kept])
