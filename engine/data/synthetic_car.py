"""A synthetic petrol car, driven along a road of target speeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.data.inject import Values
from engine.data.model import Part, Signal

MASS_KG = 1500
_WHEEL_M, _WHEELBASE_M, _TRACK_M, _STEERING_RATIO = 0.31, 2.7, 1.55, 15
_RATIOS = np.array([13.0, 7.8, 5.3, 4.0, 3.2, 2.7])
_SHIFTS_KMH = (18, 34, 52, 72, 95)


@dataclass(frozen=True)
class Drive:
    rng: np.random.Generator
    rate_hz: float
    rows: int
    targets_kmh: Sequence[float]
    mass_kg: float = MASS_KG

    def _lag(self, values: Values, seconds: float) -> Values:
        """A first-order lag that starts at rest on the first value."""
        kernel = np.exp(-np.arange(int(8 * seconds * self.rate_hz)) / (seconds * self.rate_hz))
        size = 1 << (len(values) + len(kernel)).bit_length()
        spectrum = np.fft.rfft(values - values[0], size) * np.fft.rfft(kernel / kernel.sum(), size)
        lagged: Values = values[0] + np.fft.irfft(spectrum, size)[: len(values)]
        return lagged

    def _wander(self, seconds: float) -> Values:
        """A smooth random course within ±1 that turns about every `seconds`."""
        knots = self.rng.uniform(-1, 1, int(self.rows / self.rate_hz / seconds) + 2)
        return self._lag(
            np.interp(np.arange(self.rows) / self.rate_hz / seconds, np.arange(len(knots)), knots),
            seconds / 4,
        )

    def _rhythm(self, hertz: Values) -> Values:
        return np.sin(2 * np.pi * np.cumsum(hertz) / self.rate_hz)

    def _speed(self) -> Values:
        """Metres per second: ramps between the target speeds, each held for a while."""
        targets = np.array(self.targets_kmh) / 3.6 * self.rng.uniform(0.96, 1.04, len(self.targets_kmh))
        ramps = np.abs(np.diff(targets, append=0)) / self.rng.uniform(0.9, 1.3, len(targets))
        holds = self.rng.uniform(0.5, 1.5, len(targets))
        holds *= (self.rows / self.rate_hz - ramps.sum()) / holds.sum()
        times = np.cumsum(np.column_stack([holds, ramps]))
        course = np.interp(
            np.arange(self.rows) / self.rate_hz,
            times,
            np.column_stack([targets, np.roll(targets, -1)]).ravel(),
        )
        return np.maximum(self._lag(course * (1 + 0.03 * self._wander(3)), 0.6), 0)

    def _drive(self) -> dict[Signal, tuple[Values, float, float]]:
        """Per signal: its true course, its sensor's noise and its resolution."""
        speed = self._speed()
        moving, accel, slope = np.tanh(speed / 2), np.gradient(speed) * self.rate_hz, 0.02 * self._wander(15)
        force = self.mass_kg * (accel + 9.81 * (0.012 + slope) * moving) + 0.4 * speed**2
        gear = np.searchsorted(_SHIFTS_KMH, self._lag(speed, 0.5) * 3.6)
        ratio = self._lag(_RATIOS[gear], 0.12)
        idle = 800 + 25 * self._rhythm(np.full(self.rows, 1.6))
        rpm = np.maximum(speed / _WHEEL_M * ratio * 30 / np.pi, idle)
        load = np.maximum(force, 0) * _WHEEL_M / ratio / 0.9
        torque = self._lag(12 + load, 0.1) * (1 + 0.04 * self._rhythm(rpm / 600))
        manifold = 24 + 0.55 * self._lag(torque, 0.05)
        air = manifold * rpm / 7500
        mixture = 1 + 0.02 * self._rhythm(1 + rpm / 2000) - 0.0002 * (torque - self._lag(torque, 0.5))
        fuel = air / 14.7 / mixture * 3600 / 745
        curvature = self._wander(2.5) * np.minimum(0.05, 3 / np.maximum(speed, 1) ** 2)
        yaw = self._lag(speed * curvature, 0.15)
        steering = np.degrees(curvature * (_WHEELBASE_M + 0.003 * speed**2)) * _STEERING_RATIO
        bounce = moving * (0.6 + 0.3 * self._wander(4)) * self._rhythm(1.4 + 0.1 * self._wander(2))
        heat = self._lag(np.concatenate([[4.5], fuel[1:]]), 20)
        thermostat = self._rhythm(np.full(self.rows, 1 / 45))
        slip, turn = 1 + force / 150_000, yaw * _TRACK_M / 2
        return {
            Signal("vehicle_speed", "km/h"): (3.6 * speed, 0.03, 0.01),
            Signal("wheel_speed_fl", "km/h"): (3.6 * (speed * slip - turn), 0.08, 0.01),
            Signal("wheel_speed_fr", "km/h"): (3.6 * (speed * slip + turn), 0.08, 0.01),
            Signal("engine_speed", "1/min"): (rpm, 4, 0.25),
            Signal("gear"): (gear + 1.0, 0, 1),
            Signal("accelerator_pedal", "%"): (100 * np.tanh(load / 220), 0.1, 0.1),
            Signal("brake_pressure", "bar"): (self._lag(np.maximum(-force - 150, 0), 0.08) / 110, 0.03, 0.05),
            Signal("engine_torque", "Nm"): (torque, 0.5, 0.1),
            Signal("manifold_pressure", "kPa"): (manifold, 0.3, 0.1),
            Signal("air_flow", "g/s"): (air, 0.1, 0.01),
            Signal("fuel_rate", "l/h"): (fuel, 0.03, 0.01),
            Signal("lambda"): (mixture, 0.001, 0.0005),
            Signal("coolant_temperature", "°C"): (88 + 0.5 * heat + 1.5 * thermostat, 0.04, 0.05),
            Signal("battery_voltage", "V"): (
                13.6 + 0.6 * np.tanh(rpm / 1500) + 0.04 * self._rhythm(rpm / 400),
                0.008,
                0.005,
            ),
            Signal("steering_angle", "deg"): (steering, 0.1, 0.1),
            Signal("yaw_rate", "deg/s"): (np.degrees(yaw), 0.08, 0.01),
            Signal("lateral_acceleration", "m/s²"): (speed * yaw + 0.05 * bounce, 0.03, 0.01),
            Signal("longitudinal_acceleration", "m/s²"): (accel + 9.81 * slope + 0.08 * bounce, 0.03, 0.01),
            Signal("vertical_acceleration", "m/s²"): (
                9.81 + bounce + 0.1 * moving * self._rhythm(speed / 2),
                0.03,
                0.01,
            ),
        }

    def record(self) -> tuple[tuple[Signal, ...], Part]:
        drive = self._drive()
        columns = []
        for course, noise, step in drive.values():
            measured = np.round((course + self.rng.normal(0, noise, self.rows)) / step) * step
            # A sensor for a quantity that cannot be negative reports none. Adding 0 clears the sign of −0.
            columns.append((measured if course.min() < -noise else np.maximum(measured, 0)) + 0.0)
        return tuple(drive), Part(np.column_stack(columns).astype(np.float32))
