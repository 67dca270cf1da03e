import pytest

from engine.detectors.spec import Runtime
from engine.ladder.cells import Cell, Config
from engine.ladder.plan import plan
from engine.ladder.request import CellChoice, cells, configs
from engine.ladder.tiers import Tier
from engine.measure.host import Host
from store import reader
from store.errors import UserError
from tests.handmade import make_store

WORKSTATION = Host("M3", "arm64", 14)


def rungs(choice, accelerator=None):
    found = configs(choice, WORKSTATION.cores, accelerator)
    return [(tier, c.scale, c.threads, c.device, c.runtime) for c, tier in found.items()]


@pytest.fixture
def planned(tmp_path):
    file = make_store(tmp_path / "s", [], entities="ab")
    return lambda cells, host=WORKSTATION: plan(file, reader.catalogue(file), cells, host)


def test_the_ladder_on_the_papers_fourteen_cores():
    assert rungs(CellChoice(("usad",)), "mps") == [
        ("gpu", 1, 14, "mps", "torch"),
        ("cpu-mt", 0.75, 14, "cpu", "onnx"),
        ("cpu-lt", 0.5, 7, "cpu", "onnx"),
        ("cpu-1t", 0.25, 1, "cpu", "onnx"),
    ]


def test_classical_detectors_stay_on_the_cpu_in_the_gpu_tier():
    assert rungs(CellChoice(("hbos",)), "cuda")[0] == ("gpu", 1, 14, "cpu", "onnx")


def test_without_an_accelerator_nothing_is_called_gpu():
    assert rungs(CellChoice(("usad",)))[0] == ("cpu-ref", 1, 14, "cpu", "onnx")
    with pytest.raises(UserError, match="needs CUDA or Apple MPS"):
        rungs(CellChoice(tiers=(Tier.GPU,)))


def test_a_cell_off_the_ladder_is_custom_and_one_on_it_keeps_its_tier():
    assert [rung[0] for rung in rungs(CellChoice(("hbos",), scales=(1, 0.25), threads=(1,)))] == [
        "custom",
        "cpu-1t",
    ]


def test_a_runtime_applies_to_the_default_detectors_that_have_it():
    chosen = configs(CellChoice(runtimes=(Runtime.ONNX_INT8,)), 2, None)
    assert {c.detector for c in chosen} == {"usad", "tranad", "omnianomaly", "gdn", "timesnet", "paano"}


def test_setting_a_default_is_the_same_configuration():
    def overrides(*settings):
        return {config.overrides for config in configs(CellChoice(("hbos",), settings=settings), 2, None)}

    assert overrides("hbos.bins=30") == overrides() == {"{}"}
    assert overrides("hbos.bins=20.0") == {'{"bins": 20}'}


def test_a_setting_that_is_the_default_for_several_signals_holds_on_one():
    (config,) = configs(
        CellChoice(("paano-large",), (Tier.CPU_REF,), settings=("paano-large.window=96",)), 2, None
    )
    assert [config.changes(1000, signals)[0].final for signals in (1, 5)] == [96, 96]
    assert [Config("paano-large").changes(1000, signals)[0].final for signals in (1, 5)] == [64, 96]


def test_a_repeated_setting_runs_each_value():
    settings = ("lof.neighbours=5", "lof.smooth=2", "lof.neighbours=9")
    chosen = configs(CellChoice(("lof",), (Tier.CPU_1T,), settings=settings), 2, None)
    assert [config.variant for config in chosen] == ["lof neighbours=5 smooth=2", "lof neighbours=9 smooth=2"]


def test_scales_that_give_the_same_parameters_share_one_fit(planned):
    choice = CellChoice(("zscore", "hbos"), scales=(1, 0.75, 0.5, 0.25))
    jobs = planned(cells(choice, configs(choice, 14, None), {"fleet": ["a"]})).jobs
    assert sorted((job.lead.config.detector, len(job.tasks)) for job in jobs) == [("hbos", 1)] * 4 + [
        ("zscore", 4)
    ]


def test_a_cpu_cell_never_takes_the_fit_of_an_accelerator(planned):
    wanted = [
        Cell("fleet", "a", Config("usad", runtime="torch", threads=14, device="cuda"), "gpu"),
        Cell("fleet", "a", Config("usad", threads=1), "custom"),
    ]
    assert sorted(job.lead.config.device for job in planned(wanted).jobs) == ["cpu", "cuda"]
    assert len({job.recipe for job in planned(wanted).jobs}) == 2


def test_other_caps_and_runtimes_share_the_ladder_cells_fit(planned):
    wanted = [
        Cell("fleet", "a", Config("usad", scale=0.5, threads=1), "custom"),
        Cell("fleet", "a", Config("usad", scale=0.5, threads=7), "cpu-lt"),
        Cell("fleet", "a", Config("usad", scale=0.5, threads=7, runtime="onnx-int8"), "cpu-lt"),
    ]
    (job,) = planned(wanted).jobs
    assert (job.lead.config.threads, len(job.tasks)) == (7, 3)


def test_entities_with_the_same_training_rows_share_one_fit_and_cheap_cells_come_first(planned):
    choice = CellChoice(("paano", "zscore"), (Tier.CPU_1T,), seeds=(0, 1))
    jobs = planned(cells(choice, configs(choice, 14, None), {"fleet": ["a", "b"]})).jobs
    assert [(job.lead.config.detector, len(job.tasks)) for job in jobs] == [("zscore", 2)] * 2 + [
        ("paano", 2)
    ] * 2


def test_every_part_of_a_runs_identity_changes_its_id(planned):
    variants = [
        Config("usad"), Config("gdn"), Config("usad", '{"steps": 5}'), Config("usad", scale=0.5),
        Config("usad", runtime="torch"), Config("usad", threads=2),
        Config("usad", runtime="torch", device="cuda"),
    ]  # fmt: skip
    wanted = [Cell("fleet", "a", config, "custom") for config in variants]
    wanted += [Cell("fleet", "b", variants[0], "custom"), Cell("fleet", "a", variants[0], "custom", seed=1)]
    plans = planned(wanted), planned(wanted), planned(wanted, Host("M3", "arm64", 8))
    assert len({task.run_id for each in plans for job in each.jobs for task in job.tasks}) == 2 * len(wanted)
