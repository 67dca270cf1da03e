import pytest

from tests.engine.data.helpers import column, entity, names, said, spans, table, write

TICKS = range(300)


def test_a_gps_clock_is_a_time_of_day_also_past_midnight(tmp_path):
    seconds = [(86_300 + tick) % 86_400 for tick in TICKS]
    clock = [f"{s // 3600:02}{s // 60 % 60:02}{s % 60:02}.00" for s in seconds]
    found = entity(table(tmp_path, time=clock, Speed=[tick % 7 + 0.5 for tick in TICKS]))
    assert (found.rate_hz, found.train.starts, found.test.starts, len(found.test.rows)) == (
        1,
        (0,),
        (0,),
        150,
    )


@pytest.mark.parametrize("heading", ["Millisecond", "ms", "Milliseconds"])
def test_a_column_of_milliseconds_joins_the_clock(tmp_path, heading):
    clock = {
        "Time": [f"12:59:{tick // 50:02}" for tick in TICKS],
        heading: [tick % 50 * 20 for tick in TICKS],
    }
    found = entity(
        table(tmp_path, Date=["2024-03-05"] * 300, **clock, Speed=[tick % 7 + 0.5 for tick in TICKS])
    )
    assert (names(found), found.rate_hz) == (["Speed"], 50)


@pytest.mark.parametrize(("last", "kept"), [("2", 300), ("2001", 301)])
def test_a_last_line_without_its_end_is_dropped_if_it_was_cut_within_a_number(tmp_path, last, kept):
    lines = ["Time,RPM", *(f"{tick},{2000 + tick % 9}" for tick in TICKS), f"300,{last}"]
    found = entity(write(tmp_path, "\n".join(lines)))
    assert (len(column(found, "RPM")), "incomplete line" in said(found)) == (kept, kept == 300)


@pytest.mark.parametrize(("heading", "faulty", "healthy"), [("label", 1, 0), ("kind", "stuck", "Normal")])
def test_an_interval_that_is_marked_healthy_is_no_fault(tmp_path, heading, faulty, healthy):
    drive = table(tmp_path, Time=TICKS, Speed=[tick % 7 + 0.5 for tick in TICKS])
    labels = table(tmp_path, "faults.csv", start=[200, 250], end=[209, 290], **{heading: [faulty, healthy]})
    assert spans(entity(drive, labels=labels)) == [(50, 60)]


def test_seconds_since_the_start_do_not_move_when_a_signal_starts_late(tmp_path):
    speed = [tick % 7 + 0.5 for tick in TICKS]
    drive = table(tmp_path, Time=[5000 + tick for tick in TICKS], Speed=speed, Late=[""] * 20 + speed[20:])
    labels = table(tmp_path, "faults.csv", start=[200], end=[209])
    assert spans(entity(drive, labels=labels)) == [(200 - 20 - 140, 210 - 20 - 140)]
