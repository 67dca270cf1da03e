from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from engine.display.figure import Curve, Figure, Mark, Rule, Scale
from engine.display.plot import draw

GREY = defaultdict(lambda: (128, 128, 128))


def test_a_point_stands_over_its_tick_on_a_log_axis_and_keeps_its_name():
    figure = Figure(Scale(1, 10_000, log=True), Scale(0, 1), marks=[Mark(100, 0.5, "●", "a[/s]", "main")])
    rows = [row.plain for row in draw(figure, 65, 13, GREY)]
    (row,) = (row for row in rows if "● a[/s]" in row)
    assert rows.index(row) == 5
    assert rows[-2][row.index("●")] == "┬"
    assert rows[-1][row.index("●") - 1 :].startswith("100 ")


def test_a_name_in_wide_characters_moves_nothing_else():
    marks = [Mark(0.9, 0.5, "●", "車速センサ", "main")]
    rows = draw(Figure(Scale(0, 1), Scale(0, 1), marks=marks), 65, 13, GREY)
    assert {row.cell_len for row in rows} == {65}
    assert "車速センサ ●" in rows[5].plain


def test_a_fault_is_marked_under_the_spike_that_it_caused():
    line = Curve([0, 49, 50, 51, 100], [0, 0, 1, 0, 0], "main")
    rows = [
        row.plain for row in draw(Figure(Scale(0, 100), Scale(0, 1), [line], bands=[(50, 50)]), 65, 12, GREY)
    ]
    assert "⠁" <= rows[0][rows[-2].index("▲")] <= "⣿"


@given(
    st.lists(st.floats(1e-9, 1e15), min_size=1, max_size=4),
    st.booleans(),
    st.integers(1, 60),
    st.integers(1, 9),
)
def test_any_values_are_drawn_within_any_size(values, log, width, height):
    scale = Scale.around(values, lambda value: f"{value:.3g}", log)
    figure = Figure(scale, scale, [Curve(values, values, "main")], rules=[Rule(values[0], "τ", "good", True)])
    rows = draw(figure, width + 20, height, GREY)
    assert len(rows) <= height
    assert all(row.cell_len <= width + 20 for row in rows)
