"""A synthetic petrol car: two drives of 400 s over the same kinds of road, the second with faults."""

import numpy as np

from engine.data.inject import SHORT_FAULTS, Values, inject
from engine.data.model import Entity, Part, Signal
from engine.data.source import DEMO

RATE_HZ = 100.0
ROWS = 40_000
SEED = 2026

_TARGETS_KMH = (0, 30, 50, 15, 45, 0, 35, 70, 90, 60, 100, 125, 110, 80, 50, 25, 0, 40, 60, 20)
_MASS_KG, _WHEEL_M, _WHEELBASE_M, _TRACK_M, _STEERING_RATIO = 1500, 0.31, 2.7, 1.55, 15
_RATIOS = np.array([13.0, 7.8, 5.3, 4.0, 3.2, 2.7])
_SHIFTS_KMH = (18, 34, 52, 72, 95)


def _lag(values: Values, seconds: float) -> Values:
    """A first-order lag that starts at rest on the first value."""
    kernel = np.exp(-np.arange(int(8 * seconds * RATE_HZ)) / (seconds * RATE_HZ))
    size = 1 << (len(values) + len(kernel)).bit_length()
    spectrum = np.fft.rfft(values - values[0], size) * np.fft.rfft(kernel / kernel.sum(), size)
    lagged: Values = values[0] + np.fft.irfft(spectrum, size)[: len(values)]
    return lagged


def _wander(rng: np.random.Generator, seconds: float) -> Values:
    """A smooth random course within ±1 that turns about every `seconds`."""
    knots = rng.uniform(-1, 1, int(ROWS / RATE_HZ / seconds) + 2)
    return _lag(np.interp(np.arange(ROWS) / RATE_HZ / seconds, np.arange(len(knots)), knots), seconds / 4)


def _rhythm(hertz: Values) -> Values:
    return np.sin(2 * np.pi * np.cumsum(hertz) / RATE_HZ)


def _speed(rng: np.random.Generator) -> Values:
    """Metres per second: ramps between the target speeds, each held for a while."""
    targets = np.array(_TARGETS_KMH) / 3.6 * rng.uniform(0.96, 1.04, len(_TARGETS_KMH))
    ramps = np.abs(np.diff(targets, append=0)) / rng.uniform(0.9, 1.3, len(targets))
    holds = rng.uniform(0.5, 1.5, len(targets))
    holds *= (ROWS / RATE_HZ - ramps.sum()) / holds.sum()
    times = np.cumsum(np.column_stack([holds, ramps]))
    course = np.interp(
        np.arange(ROWS) / RATE_HZ, times, np.column_stack([targets, np.roll(targets, -1)]).ravel()
    )
    return np.maximum(_lag(course * (1 + 0.03 * _wander(rng, 3)), 0.6), 0)


def _drive(rng: np.random.Generator) -> dict[Signal, tuple[Values, float, float]]:
    """Per signal: its true course, its sensor's noise and its resolution."""
    speed = _speed(rng)
    moving, accel, slope = np.tanh(speed / 2), np.gradient(speed) * RATE_HZ, 0.02 * _wander(rng, 15)
    force = _MASS_KG * (accel + 9.81 * (0.012 + slope) * moving) + 0.4 * speed**2
    gear = np.searchsorted(_SHIFTS_KMH, _lag(speed, 0.5) * 3.6)
    ratio = _lag(_RATIOS[gear], 0.12)
    idle = 800 + 25 * _rhythm(np.full(ROWS, 1.6))
    rpm = np.maximum(speed / _WHEEL_M * ratio * 30 / np.pi, idle)
    load = np.maximum(force, 0) * _WHEEL_M / ratio / 0.9
    torque = _lag(12 + load, 0.1) * (1 + 0.04 * _rhythm(rpm / 600))
    manifold = 24 + 0.55 * _lag(torque, 0.05)
    air = manifold * rpm / 7500
    mixture = 1 + 0.02 * _rhythm(1 + rpm / 2000) - 0.0002 * (torque - _lag(torque, 0.5))
    fuel = air / 14.7 / mixture * 3600 / 745
    curvature = _wander(rng, 2.5) * np.minimum(0.05, 3 / np.maximum(speed, 1) ** 2)
    yaw = _lag(speed * curvature, 0.15)
    steering = np.degrees(curvature * (_WHEELBASE_M + 0.003 * speed**2)) * _STEERING_RATIO
    bounce = moving * (0.6 + 0.3 * _wander(rng, 4)) * _rhythm(1.4 + 0.1 * _wander(rng, 2))
    heat = _lag(np.concatenate([[4.5], fuel[1:]]), 20)
    thermostat = _rhythm(np.full(ROWS, 1 / 45))
    slip, turn = 1 + force / 150_000, yaw * _TRACK_M / 2
    return {
        Signal("vehicle_speed", "km/h"): (3.6 * speed, 0.03, 0.01),
        Signal("wheel_speed_fl", "km/h"): (3.6 * (speed * slip - turn), 0.08, 0.01),
        Signal("wheel_speed_fr", "km/h"): (3.6 * (speed * slip + turn), 0.08, 0.01),
        Signal("engine_speed", "1/min"): (rpm, 4, 0.25),
        Signal("gear"): (gear + 1.0, 0, 1),
        Signal("accelerator_pedal", "%"): (100 * np.tanh(load / 220), 0.1, 0.1),
        Signal("brake_pressure", "bar"): (_lag(np.maximum(-force - 150, 0), 0.08) / 110, 0.03, 0.05),
        Signal("engine_torque", "Nm"): (torque, 0.5, 0.1),
        Signal("manifold_pressure", "kPa"): (manifold, 0.3, 0.1),
        Signal("air_flow", "g/s"): (air, 0.1, 0.01),
        Signal("fuel_rate", "l/h"): (fuel, 0.03, 0.01),
        Signal("lambda"): (mixture, 0.001, 0.0005),
        Signal("coolant_temperature", "°C"): (88 + 0.5 * heat + 1.5 * thermostat, 0.04, 0.05),
        Signal("battery_voltage", "V"): (
            13.6 + 0.6 * np.tanh(rpm / 1500) + 0.04 * _rhythm(rpm / 400),
            0.008,
            0.005,
        ),
        Signal("steering_angle", "deg"): (steering, 0.1, 0.1),
        Signal("yaw_rate", "deg/s"): (np.degrees(yaw), 0.08, 0.01),
        Signal("lateral_acceleration", "m/s²"): (speed * yaw + 0.05 * bounce, 0.03, 0.01),
        Signal("longitudinal_acceleration", "m/s²"): (accel + 9.81 * slope + 0.08 * bounce, 0.03, 0.01),
        Signal("vertical_acceleration", "m/s²"): (
            9.81 + bounce + 0.1 * moving * _rhythm(speed / 2),
            0.03,
            0.01,
        ),
    }


def _record(rng: np.random.Generator) -> tuple[tuple[Signal, ...], Part]:
    drive = _drive(rng)
    columns = []
    for course, noise, step in drive.values():
        measured = np.round((course + rng.normal(0, noise, ROWS)) / step) * step
        # A sensor for a quantity that cannot be negative reports none. Adding 0 clears the sign of −0.
        columns.append((measured if course.min() < -noise else np.maximum(measured, 0)) + 0.0)
    return tuple(drive), Part(np.column_stack(columns).astype(np.float32))


def demo_vehicle() -> Entity:
    rng = np.random.default_rng(SEED)
    (signals, train), (_, healthy) = _record(rng), _record(rng)
    test, events = inject(healthy, SEED, SHORT_FAULTS)
    note = f"A synthetic vehicle: one drive trains, and a second, with {len(events)} injected faults, tests."
    return Entity(DEMO, signals, train, test, events, RATE_HZ, (note,), healthy=healthy, whole_recording=True)
