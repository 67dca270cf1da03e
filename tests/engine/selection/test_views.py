import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.results.latest import LatestResults
from engine.results.profiles import load_ecu
from engine.selection.coverage import sweep
from engine.selection.degradation import ladder
from engine.selection.pareto import Axis, pareto
from engine.selection.quantities import parse_bytes, parse_delay, parse_tau
from engine.selection.question import Question
from store.errors import UserError
from tests.handmade import HERE, make_store, run

QUESTION = Question("fleet", HERE)


def matrix_of(tmp_path, runs, entities="a"):
    return LatestResults(make_store(tmp_path / "s", runs, entities)).get().answer({}).matrix


@pytest.mark.parametrize(("axis", "sign"), [(Axis.THROUGHPUT, -1), (Axis.LATENCY, 1), (Axis.SIZE, 1)])
def test_the_front_is_exactly_what_nothing_else_beats(tmp_path, axis, sign):
    values = np.random.default_rng(1).integers(1, 9, (60, 2)).tolist()
    runs = [
        run(
            f"d{at}",
            auc_pr=quality / 10 * cost**sign / 8 ** max(sign, 0),
            wps=cost,
            p99=cost,
            model_bytes=cost,
        )
        for at, (cost, quality) in enumerate(values)
    ]
    found = pareto(matrix_of(tmp_path, runs), QUESTION, axis)
    pairs = [(sign * point.cost, -point.quality) for point in found.points]
    unbeaten = [not any(o != own and o[0] <= own[0] and o[1] <= own[1] for o in pairs) for own in pairs]
    assert [point.on_front for point in found.points] == unbeaten
    assert len(found.points) > len(found.front) > 3


def test_a_sweep_falls_to_chance_where_the_last_configuration_gives_out(tmp_path):
    runs = [
        run("lof", auc_pr=0.8, wps=2000, p99=5000),
        run("lof", auc_pr=0.4, wps=30_000, p99=100, scale=0.5),
    ]
    curve = sweep(matrix_of(tmp_path, runs), QUESTION)["lof"]
    assert [(reach.tau, reach.stream_auc_pr, reach.batch_auc_pr) for reach in curve] == [
        (100, 0.8, 0.8), (500, 0.4, 0.8), (1000, 0.4, 0.8), (10_000, 0.4, 0.4), (100_000, 0.1, 0.1),
    ]  # fmt: skip


def test_the_ladder_shows_rank_drift_and_the_kind_of_degradation(tmp_path):
    bottom = {"tier": "cpu-1t", "scale": 0.25}
    runs = [
        run("lof", auc_pr=0.8, tier="cpu-ref"), run("lof", auc_pr=0.3, **bottom),
        run("timesnet", auc_pr=0.6, wps=9000, tier="gpu", device="cuda", runtime="torch"),
        run("timesnet", auc_pr=0.6, wps=1000, **bottom),
        run("hbos", auc_pr=0.4, tier="cpu-ref"), run("hbos", auc_pr=0.39, **bottom), run("pca"),
    ]  # fmt: skip
    lines = {line.name: line for line in ladder(matrix_of(tmp_path, runs)).lines}
    assert {name: (line.rank_drift, *line.degradation) for name, line in lines.items()} == {
        "lof": (-2, "quality-drift"), "timesnet": (0, "overhead-limited"), "hbos": (0, "graceful"),
    }  # fmt: skip
    assert lines["timesnet"].rungs["cpu-1t"].ms_per_1k == 1000


def test_ladder_rates_are_percentiles_over_entities(tmp_path):
    runs = [run("hbos", name, wps=100 * (at + 1), tier="cpu-1t") for at, name in enumerate("abcdefghijk")]
    rung = ladder(matrix_of(tmp_path, runs, "abcdefghijk")).lines[0].rungs["cpu-1t"]
    assert (rung.wps_p10, rung.wps, rung.wps_p90) == (200, 600, 1000)


@pytest.mark.parametrize(
    ("written", "tau"),
    [("500", 500), ("50k", 5e4), ("2ms", 500), (" 1 kHz", 1e3), ("1.5M", 1.5e6), ("20µs", 5e4),
     ("30s", 1 / 30), ("1e3/s", 1e3)],
)  # fmt: skip
def test_tau_is_a_rate_or_a_period(written, tau):
    assert parse_tau(written) == pytest.approx(tau)


@pytest.mark.parametrize("written", ["0", "-5", "0ms", "nan", "inf", "1e999", "", "fast", "5m", "1,000"])
def test_an_impossible_or_ambiguous_tau_is_refused(written):
    with pytest.raises(UserError, match="above 0"):
        parse_tau(written)


@given(st.text("0123456789.e-kmsMB ", max_size=7))
def test_any_text_gives_a_usable_number_or_a_message(written):
    for parse in (parse_tau, parse_bytes, lambda text: parse_delay(text, 500) + 1):
        try:
            assert parse(written) > 0
        except UserError as error:
            assert repr(written) in str(error)


def test_sizes_and_delays_take_units():
    assert [parse_bytes(size) for size in ("100", "2kB", "1 MiB")] == [100, 2000, 2**20]
    assert [parse_delay(delay, 500) for delay in ("63", "126ms")] == [63, 63]


def test_a_profile_is_read_as_windows_saves_it(tmp_path):
    (tmp_path / "gateway.toml").write_bytes(
        b'\xef\xbb\xbfmemory = "8MB"\r\nretrain_period = "12h"\r\nslowdown = 8\r\n'
    )
    ecu = load_ecu(tmp_path / "gateway.toml")
    assert (ecu.name, ecu.memory_bytes, ecu.retrain_s, ecu.slowdown) == ("gateway", 8e6, 43_200, 8)


@pytest.mark.parametrize(
    ("line", "named"),
    [("thredas = 1", "thredas"), ("threads = 0", r"\$.threads"), ("cpu_share = 50", r"\$.cpu_share"),
     ("slowdown = nan", r"\$.slowdown"), ('memory = "lots"', "its memory"),
     ("retrain_period = -1", "its retrain_period"),
     ("[detectors.lof]\nbatch = 2", "latency"), ("threads 1", "line 1")],
)  # fmt: skip
def test_a_bad_profile_names_the_file_and_the_key(tmp_path, line, named):
    (tmp_path / "ecu.toml").write_text(line)
    with pytest.raises(UserError, match=f"(?=.*ecu.toml).*{named}"):
        load_ecu(tmp_path / "ecu.toml")
