"""The up/down counter that turns rows above a threshold into alarms, after AUTOSAR's Dem."""

from typing import NamedTuple


class Debounce(NamedTuple):
    """The counter goes `up` for a row above the threshold and `down` for any other, between its two levels.

    The alarm is raised when it reaches `raise_at`, and heals when it is back at `heal_at`.
    """

    up: int = 1
    down: int = 1
    raise_at: int = 1
    heal_at: int = 0

    @classmethod
    def of(cls, rows_to_raise: int, rows_to_heal: int) -> "Debounce":
        return cls(rows_to_heal, rows_to_raise, rows_to_raise * rows_to_heal)

    @property
    def rows_to_raise(self) -> int:
        return -((self.heal_at - self.raise_at) // self.up)

    @property
    def rows_to_heal(self) -> int:
        return -((self.heal_at - self.raise_at) // self.down)


class Counter:
    def __init__(self, debounce: Debounce) -> None:
        self._up, self._down, self._top, self._bottom = debounce
        if not (self._up >= 1 and self._down >= 1 and self._top > self._bottom):
            raise ValueError("a debounce needs steps of at least 1, and raise_at above heal_at")
        self.reset()

    def reset(self) -> None:
        self.level, self.alarm = self._bottom, False

    def above(self, rows: int = 1) -> int | None:
        """Takes so many rows above the threshold. Gives the one of them that raised the alarm, if any."""
        room = self._top - self.level
        if rows * self._up < room:
            self.level += rows * self._up
            return None
        was_on, self.level, self.alarm = self.alarm, self._top, True
        return None if was_on else (room - 1) // self._up

    def below(self, rows: int = 1) -> int | None:
        """Takes so many other rows. Gives the one of them at which the alarm healed, if any."""
        room = self.level - self._bottom
        if rows * self._down < room:
            self.level -= rows * self._down
            return None
        was_on, self.level, self.alarm = self.alarm, self._bottom, False
        return (room - 1) // self._down if was_on else None
