"""Finds a table's time column and reads it as seconds."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from engine.data.clock_repair import UNIX_YEARS, from_spreadsheet_days, past_midnight
from engine.data.names import SECONDS_PER, clock_stem, is_named, may_be_a_clock, time_unit, words
from engine.data.samples import DAY_S, Clock, Seconds
from engine.data.source import ReadOptions
from engine.data.tables.numbers import MISSING, read_numbers
from engine.data.tables.stamps import Stamps, is_stamp, read_stamps
from engine.data.tables.table import Column, Table
from engine.text import count
from store.errors import UserError

_SPREADSHEET_YEARS = (36_526, 73_050)
_LONGEST_MISSING = max(map(len, MISSING))
_DURATIONS = {"run", "lap", "trip", "idle", "on", "total", "remaining", "since", "engine", "operating"}


@dataclass(frozen=True, eq=False)
class Timeline:
    """A time per row, NaN where the cell is empty. `remark` says what had to be assumed.

    `decode` makes seconds of numbers that count no unit. Those of a time of day start again at midnight.
    """

    column: Column
    seconds: Seconds
    clock: Clock
    remark: str = ""
    decode: Callable[[Seconds], Seconds] | None = None


def holds_stamps(column: Column) -> bool:
    if not column.is_text:
        return column.dated
    cells = [cell for cell in islice(filter(None, column.cells), 20) if cell.lower() not in MISSING]
    return 2 * sum(map(is_stamp, cells)) > len(cells)


def _is_hhmmss(times: Seconds) -> bool:
    """GPS receivers write 12:59:59 as 125959: seconds that skip from 59 to the next hundred show it."""
    possible = (times >= 0) & (times < 240_000) & (times % 100 < 60) & (times // 100 % 100 < 60)
    carries = (np.diff(times // 100) != 0) & (times[:-1] % 100 >= 55) & (times[1:] % 100 < 5)
    return bool(possible.all() and carries.any())


def _from_hhmmss(times: Seconds) -> Seconds:
    return times // 10_000 * 3600 + times // 100 % 100 * 60 + times % 100


def _is_doubtful(times: Seconds) -> bool:
    """Whether these steps are as likely to be milliseconds as seconds. Steps of 1 are seconds."""
    steps = np.diff(np.unique(times[:10_000]))
    if len(steps) < 2:
        return False
    usual, long = np.quantile(steps, (0.5, 0.9), method="lower")
    return bool(usual >= 5 or (not (times % 1).any() and (usual >= 2 or (long >= 10 and len(steps) >= 50))))


def unknown_unit(table: Table, column: Column) -> UserError:
    return UserError(
        f"{table.path} does not give the unit of '{column.name}': it could count seconds or milliseconds.",
        "Give it with --time-unit, such as --time-unit ms or --time-unit s.",
    )


def _as_unix_time(column: Column, values: Seconds, unit: float | None) -> Timeline | None:
    """A logger may count from 0 until it learns the date."""
    present = values[~np.isnan(values)]
    for scale in (unit,) if unit else (1.0, 1e-3, 1e-6, 1e-9):
        dated = present[present * scale > UNIX_YEARS[0]]
        unset = present[present * scale <= UNIX_YEARS[0]]
        if not len(dated) or dated[0] * scale >= UNIX_YEARS[1] or np.ptp(dated) * scale >= UNIX_YEARS[0]:
            continue
        if len(unset) and unset.max() * scale > UNIX_YEARS[0] / 2:
            continue
        step = np.median(np.diff(dated[:10_000])) if len(dated) > 1 else 0
        # Microseconds since a logger started pass through the same numbers, in far larger steps.
        if not unit and scale == 1 and step >= 500 and step % 300:
            return None
        early = f"; {count(len(unset), 'row')} came before the clock was set" if len(unset) else ""
        return Timeline(column, values * scale, Clock(scale, 0.0), f"as Unix time{early}")
    return None


def _counted(table: Table, column: Column, given_unit: str | None) -> Timeline:
    try:
        numbers = read_numbers(table, column, {})
    except UserError as error:
        raise UserError(error.problem, "Correct the time or delete the line.") from error
    if numbers is None or np.isinf(numbers[0]).any() or np.isnan(numbers[0]).all():
        raise UserError(
            f"{table.cell(column, int(np.argmax(column.filled)))}, which is not a time.",
            "Write seconds or dates such as 2026-03-01 14:05:00.250, or name another column with --time.",
        )
    values, suffix = numbers[0].astype(np.float64, copy=False), numbers[1]
    present = values[~np.isnan(values)]
    unit = SECONDS_PER.get(given_unit or "") or time_unit(column.signal) or SECONDS_PER.get(suffix.lower())
    first = present[0]
    if timeline := _as_unix_time(column, values, unit):
        return timeline
    if not unit and _is_hhmmss(present):
        seconds = past_midnight(_from_hhmmss(values))
        return Timeline(column, seconds, Clock(), "as a time of day, hhmmss", _from_hhmmss)
    step = np.ptp(present) / len(present)
    between_ticks = np.ptp(present) / (1 + np.count_nonzero(np.diff(present)))
    in_days = between_ticks < 5e-4 or {"date", "datetime", "datum"}.intersection(words(column.name))
    if not unit and in_days and _SPREADSHEET_YEARS[0] < first < _SPREADSHEET_YEARS[1]:
        seconds = from_spreadsheet_days(values)
        return Timeline(column, seconds, Clock(origin=0.0), "as a spreadsheet's days", from_spreadsheet_days)
    if not unit and _is_doubtful(present):
        raise unknown_unit(table, column)
    remark = "" if unit or step < 0.9 else "as seconds; add --time-unit ms if it counts milliseconds"
    return Timeline(column, values * (unit or 1), Clock(unit or 1.0), remark)


def _resolve(table: Table, column: Column, stamps: Stamps) -> tuple[Seconds, str]:
    """Chooses between day first and month first, where the recording itself settles it."""
    readings = stamps.readings
    if not readings:
        unread = min((np.isnan(stamps.day_first), np.isnan(stamps.month_first)), key=np.count_nonzero)
        raise UserError(
            f"{table.cell(column, int(np.argmax(unread)))}, which is not a time like the others.",
            "Correct the cell or delete the line.",
        )
    if len(readings) == 1:
        return readings[0], ""
    steps = [np.diff(reading) for reading in readings]
    differing = np.flatnonzero(np.abs(steps[0] - steps[1]) > 1)
    if not len(differing):
        return readings[0], "with the day before the month, which changes no interval"
    rising = [bool((step >= 0).all()) for step in steps]
    unbroken = [bool(np.abs(step[differing]).max() < 3600) for step in steps]
    for fits in (rising, unbroken):
        if sum(fits) == 1:
            return readings[fits.index(True)], f"with the {'day' if fits[0] else 'month'} first"
    raise UserError(
        f"{table.cell(column, int(differing[0]) + 1)}, where the day or the month could come first.",
        "Write the dates as year-month-day.",
    )


def read_timeline(table: Table, column: Column, unit: str | None = None) -> Timeline:
    if column.dated:
        return Timeline(column, column.cells, Clock(origin=0.0))
    if not holds_stamps(column):
        return _counted(table, column, unit)
    texts, places = column.distinct()
    is_time = np.array([len(text) > _LONGEST_MISSING or text.lower() not in MISSING for text in texts])
    if not (filled := is_time[places]).all():
        texts, places = column.take(filled).distinct()
    read = read_stamps(texts)
    stamps = Stamps(read.day_first[places], read.month_first[places], read.dated)
    present, remark = _resolve(table, column.take(filled), stamps)
    if not stamps.dated:
        # A clock without a date starts again at midnight, or, shown as mm:ss.0, at the full hour.
        turn = 3600 if re.fullmatch(r"\d+:\d+[.,]\d+", texts[0]) else DAY_S
        present = past_midnight(present, turn=turn)
    seconds = np.full(len(filled), np.nan)
    seconds[filled] = present
    return Timeline(column, seconds, Clock(origin=0.0 if stamps.dated else None), remark)


def rises_evenly(column: Column, fewest_steps: int) -> bool:
    steps = column.steps
    return len(steps) >= fewest_steps and bool(0 < steps.max() < 1.5 * steps.min())


def _rises_like_a_clock(column: Column) -> bool:
    if not may_be_a_clock(column.signal):
        return False
    if column.name == "T":  # More often a temperature, which also rises, but not evenly.
        return rises_evenly(column, 2)
    steps = column.steps
    return bool((steps >= 0).all() and steps.any())


def counts_up_slowly(column: Column) -> bool:
    """A duration that the vehicle reports, such as the minutes since its codes were cleared."""
    found = words(column.name)
    lasting = len([word for word in found if word not in SECONDS_PER]) > 2 or _DURATIONS.intersection(found)
    return bool(lasting and _rises_like_a_clock(column) and (np.diff(column.cells) > 0).mean() < 0.9)


def _possible_clocks(table: Table) -> list[Column]:
    return [one for one in table.columns if _rises_like_a_clock(one) and not counts_up_slowly(one)]


def _is_clock(column: Column) -> bool:
    return bool((clock_stem(column.signal) or holds_stamps(column)) and column.filled.any())


def clock_columns(table: Table) -> list[Column]:
    return list(filter(_is_clock, table.columns)) or _possible_clocks(table)[:1]


def _check_settled(table: Table, clock: Column) -> None:
    """Of two columns that may each be the clock, the choice matters unless they agree."""

    def span(column: Column) -> float:
        return float(np.ptp(column.cells[column.filled])) * (time_unit(column.signal) or 1)

    for rival in () if _is_clock(clock) else _possible_clocks(table):
        if abs(span(rival) / span(clock) - 1) > 0.05 and rival.name.lower() != "ms":
            raise UserError(
                f"{table.path}: either '{clock.name}' or '{rival.name}' could be the clock.",
                "Choose one with --time.",
            )


def _with_date(column: Column, clocks: list[Column]) -> Column:
    """A time of day joined with its date, where the two have a column each."""
    if not (column.is_text and holds_stamps(column)) or read_stamps(column.cells[:20].tolist()).dated:
        return column
    for other in clocks:
        if other.is_text and holds_stamps(other) and other.filled.all() and ":" not in other.cells[0]:
            return replace(column, cells=np.where(column.filled, other.cells + " " + column.cells, ""))
    return column


def fraction_column(table: Table, timeline: Timeline) -> Column | None:
    """The milliseconds that some loggers write beside a clock of whole seconds."""
    for column in table.columns:
        named = re.fullmatch("ms|msecs?|millis|milli ?seconds?", column.name.lower())
        if named and not column.is_text and column.name != timeline.column.name:
            within = ((column.cells >= 0) & (column.cells < 1000)).all()
            return column if within and not np.nan_to_num(timeline.seconds % 1).any() else None
    return None


def find_timeline(table: Table, clocks: list[Column], options: ReadOptions) -> Timeline | None:
    """Of several clocks the finest is taken, as a GPS clock often ticks only once a second."""
    candidates, named = clocks, options.time
    if named is not None:
        exact = [column for column in table.columns if column.name == named]
        candidates = exact or [column for column in table.columns if is_named(column.signal, named)]
        if not candidates:
            shown = ", ".join(column.name for column in table.columns[:12])
            raise UserError(f"{table.path} has no column '{named}'.", f"Give --time one of: {shown}.")
    if not candidates:
        return None
    if named is None:
        _check_settled(table, candidates[0])
    if named is None and any(map(holds_stamps, clocks)):
        # Beside a date, a column that keeps starting again from 0 is its fraction of a second.
        candidates = [
            one for one in clocks if holds_stamps(one) or one.is_text or not (np.diff(one.cells) < 0).any()
        ]
    finest = max(candidates, key=lambda column: len(set(column.cells[column.filled][:5000].tolist())))
    return read_timeline(table, _with_date(finest, clocks), options.time_unit)
