"""Reads rows from a pipe as they arrive, and scores each at once."""

import csv
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from engine import text
from engine.data.align import rows_in
from engine.data.data_warnings import beyond_training
from engine.data.model import Rows
from engine.data.names import clock_stem, distinct_signals, split_unit, time_unit
from engine.data.source import ReadOptions
from engine.data.tables.numbers import MISSING, is_number
from engine.data.units import given_units
from engine.measure.alarms import Trace
from engine.runtime.monitor import Result
from engine.ship.exported import Exported, Manifest
from engine.ship.scored import ScoredRecording
from store.errors import UserError

Scored = tuple[int, float | None, Result]
"""A row's number, its time in seconds and what the monitor made of it."""

_LARGEST = float(np.finfo(np.float32).max)
_INPUT = "standard input"
_RATE_STEPS = 10
_COUNTED_AT_ONCE = 1024


class _Columns:
    """Where each of the model's signals is: by the first line's names, or else in the model's order."""

    def __init__(self, first_line: str, manifest: Manifest, options: ReadOptions) -> None:
        self.separator = next((mark for mark in "\t;" if mark in first_line), ",")
        cells = self.split(first_line, width=1)
        self.names = [signal.name for signal in manifest.signals]
        found = distinct_signals(cells, [""] * len(cells))
        at = {signal.name.casefold(): index for index, signal in enumerate(found)}
        at |= {signal.name: index for index, signal in enumerate(found)}
        numbers = all(is_number(cell) or cell.lower() in MISSING for cell in cells)
        self.has_header = not numbers or (len(self.names) > 1 and cells[: len(self.names)] == self.names)
        self.width = len(cells)
        self.marks: set[str] = set()
        self.clock: tuple[int, float] | None = None
        self.places = list(range(len(self.names)))
        if not self.has_header:
            if self.width != len(self.names):
                raise UserError(
                    f"The first row on {_INPUT} has {self.width} values, not the model's {len(self.names)}.",
                    "Start with a line of signal names, or send the signals in the manifest's order.",
                )
            return
        for name in self.names:
            if name not in at and name.casefold() not in at:
                raise UserError(f"The header on {_INPUT} lacks the model's signal {name!r}.")
        self.places = [at[name if name in at else name.casefold()] for name in self.names]
        manifest.check_units(
            tuple(
                replace(signal, unit=[signal.unit, *given_units(signal, options).values()][-1])
                for signal in (found[place] for place in self.places)
            ),
            _INPUT,
        )
        for index, cell in enumerate(cells):
            if clock_stem(split_unit(cell)) and index not in self.places and not self.clock:
                self.clock = index, time_unit(found[index]) or 1.0

    def split(self, line: str, width: int) -> list[str]:
        """Without the empty cell that a trailing separator adds beyond `width`."""
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))]
        return cells[:-1] if len(cells) > width and not cells[-1] else cells

    def number(self, cell: str) -> float:
        try:
            return float(cell if self.separator == "," else cell.replace(",", "."))
        except ValueError:
            return math.nan

    def read(self, number: int, line: str) -> tuple[float | None, list[float]]:
        """The time, and the values with NaN for a missing one."""
        cells = self.split(line, self.width)
        if len(cells) != self.width:
            raise UserError(
                f"Line {number} on {_INPUT} has {len(cells)} values, and the first had {self.width}."
            )
        self.marks |= {mark for mark in ".," for place in self.places if mark in cells[place]}
        if len(self.marks) > 1:
            raise UserError(
                f"By line {number}, the numbers on {_INPUT} have both points and commas.",
                "Send them without thousands marks, or give the file itself as DATA.",
            )
        row = [self.number(cells[place]) for place in self.places]
        for name, place, value in zip(self.names, self.places, row, strict=True):
            if math.isnan(value) and cells[place].lower() not in MISSING:
                raise UserError(f"Line {number} on {_INPUT}: {name} is {cells[place]!r}, not a number.")
        row = [value if abs(value) <= _LARGEST else math.nan for value in row]
        if not self.clock:
            return None, row
        if not math.isfinite(seconds := self.number(cells[self.clock[0]]) * self.clock[1]):
            raise UserError(
                f"Line {number} on {_INPUT}: the time {cells[self.clock[0]]!r} is not a number.",
                "Send seconds, leave the time column out, or give the file itself as DATA.",
            )
        return seconds, row


def _check_rate(steps: list[float], rate_hz: float | None) -> None:
    if rate_hz and len(steps) == _RATE_STEPS and not 0.8 < np.median(steps) * rate_hz < 1.25:
        raise UserError(
            f"The rows on {_INPUT} are {text.duration(float(np.median(steps)))} apart, and the model's are "
            f"{text.duration(1 / rate_hz)}.",
            "Send them at its rate, or give the file itself as DATA.",
        )


def _samples(
    lines: Iterable[str], model: Exported, options: ReadOptions
) -> Iterator[tuple[float | None, list[float]] | None]:
    """Rows at the model's rate, as a file's would be aligned. None stands for a gap."""
    filled = ((number, line.strip("\r\n")) for number, line in enumerate(lines, 1) if line.strip(" \t\r\n,;"))
    if not (first := next(filled, None)):
        raise UserError(f"There are no rows on {_INPUT}.")
    columns, rate = _Columns(first[1], model.manifest, options), model.manifest.rate_hz
    before, steps = None, list[float]()
    for number, line in filled if columns.has_header else chain([first], filled):
        seconds, row = columns.read(number, line)
        if seconds is not None and before is not None:
            if len(steps) < _RATE_STEPS:
                steps.append(seconds - before)
                _check_rate(steps, rate)
            if not 0 <= seconds - before <= (model.gap_s or math.inf):
                yield None
            elif rate:
                dropped = range(1, int(rows_in(np.float64(seconds - before), 1 / rate)))
                yield from ((before + at / rate, [math.nan] * len(row)) for at in dropped)
        before = seconds
        yield seconds, row


class LiveScoring:
    """Answers every row in order, as soon as its result is known. Rows have to come at the model's rate."""

    def __init__(self, model: Exported, lines: Iterable[str], options: ReadOptions) -> None:
        self._model, self._samples = model, _samples(lines, model, options)
        self._starts, self._rows, self._recent = [0], 0, list[Rows]()
        self._beyond, self._counted = np.zeros(len(model.names), dtype=np.int64), 0

    def __iter__(self) -> Iterator[Scored]:
        monitor, waiting = self._model.monitor, deque[tuple[int, float | None]]()
        for sample in chain(self._samples, [None]):
            if sample is None:
                missing = tuple(monitor.names[at] for at in monitor.scorer.missing)
                results = monitor.end_segment() or [
                    Result(False, None, bool(missing), missing, missing)
                ] * len(waiting)
                yield from [(*waiting.popleft(), result) for result in results]
                self._starts.append(self._rows)
                continue
            waiting.append((self._rows, sample[0]))
            result, self._rows = monitor.step(np.array(sample[1], dtype=np.float32)), self._rows + 1
            if result.score is not None and not math.isfinite(result.score):
                raise UserError(
                    f"Row {waiting[0][0]} gives a score that is not finite: its values are out of all range."
                )
            self._count(monitor.scorer.row.copy())
            if len(waiting) > monitor.scorer.delay:
                yield *waiting.popleft(), result
        for name in compress(monitor.names, np.isnan(monitor.scorer.row)):
            raise UserError(f"{_INPUT.capitalize()} has no values of the signal '{name}'.")

    def _count(self, *rows: Rows) -> None:
        self._recent += [row for row in rows if self._counted or self._recent or not np.isnan(row).any()]
        if self._recent and (len(self._recent) == _COUNTED_AT_ONCE or not rows):
            self._beyond += self._model.rows_beyond(np.array(self._recent))
            self._counted, self._recent = self._counted + len(self._recent), []

    @property
    def beyond_training(self) -> dict[str, float]:
        self._count()
        return beyond_training(self._model.manifest.signals, self._beyond, self._counted)

    def whole(self) -> ScoredRecording:
        """Reads to the end of the input."""
        scored: Sequence[Scored] = list(self)
        monitor, results = self._model.monitor, [result for *_, result in scored]
        scores = np.array([result.score for result in results], dtype=np.float64)
        spans = Trace(scores, self._starts[:-1]).alarms(monitor.threshold, monitor.debounce)
        gone = {name for result in results for name in result.missing}
        return ScoredRecording(
            _INPUT,
            self._model.manifest.rate_hz,
            None if not scored or scored[0][1] is None else np.array([seconds for _, seconds, _ in scored]),
            scores,
            spans,
            {raised: results[raised].signals for raised in spans[:, 0].tolist()},
            {
                name: np.array([name in each.missing for each in results])
                for name in monitor.names
                if name in gone
            },
            self.beyond_training,
        )
