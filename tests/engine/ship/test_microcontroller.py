"""From `--targets` to a profile that is calibrated by a self-test, through the command line."""

import json
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from engine import Study
from engine.display.summary import summary
from engine.mcu import toolchain
from engine.measure.evidence import Readiness
from engine.results.profiles import load_ecu
from engine.selection.candidate import Candidate
from engine.ship.decision import decision
from tests.commands import engine, equal_scores, finish, query, start_engine, write_drive

BOARD = Path(__file__).with_name("mps2.c")


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counted")
    drive, db = write_drive(folder / "drive.csv"), folder / "runs.duckdb"
    flags = "--detectors=zscore,lof,observer", "--runtimes=onnx,c", "--scales=0.25", "--targets=cortex-m4f"
    made = engine("run", drive, *flags, "--db", db, "--json")
    assert made.json == {"runs": 6, "done_before": 0, "failed": 0, "counted": 6}
    return db


@pytest.fixture
def db(counted, tmp_path, monkeypatch):
    shutil.copytree(counted.parent, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.csv"))
    monkeypatch.setattr("engine.detectors.registry.DEFAULTS", ())
    monkeypatch.setattr("engine.selection.missing.LADDER_SCALES", (0.25,))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "runs.duckdb"


def run_of(db, detector, runtime="onnx"):
    return query(db, "SELECT run_id FROM results WHERE detector = ? AND runtime = ?", detector, runtime)[0][0]


def costs_of(db, detector):
    sql = "SELECT flash_bytes, ram_bytes, instructions, cycles FROM target_costs WHERE run_id = ?"
    return query(db, sql, run_of(db, detector))[0]


def profile(**keys):
    keys = {"target": "cortex-m4f", "clock": "80MHz"} | keys
    Path("ecu.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value)
    )
    return "ecu.toml"


def candidates(*flags, **keys):
    answer = engine("select", "--ecu", profile(**keys), "--json", *flags).json
    return answer, {each["detector"]: each for each in answer["configs"] if each["runtime"] == "onnx"}


def test_the_c_runtime_gives_the_stored_scores_of_onnx(db):
    for detector in ("zscore", "lof", "observer"):
        ours, theirs = (Study(db).show(run_of(db, detector, each), scores=True) for each in ("c", "onnx"))
        assert ours["scores"] == equal_scores(theirs["scores"])
        assert ours["targets"] == theirs["targets"]


def test_limits_and_clock_change_the_verdicts_without_a_run(db):
    flash, ram, instructions, cycles = costs_of(db, "observer")
    assert cycles > instructions > 500
    exact = {"flash": flash, "memory": ram, "clock": 2 * 100 * cycles, "cpu_share": 0.5}
    answer, found = candidates("--tau=100", **exact)
    assert (answer["missing"], found["observer"]["verdict"], found["observer"]["load"]) == (
        0,
        "feasible",
        0.5,
    )
    for key, value, limit, words in (
        ("flash", flash // 2, "flash", "× the limit"),
        ("memory", ram - 1, "memory", "is 1.01× the limit"),
        ("cpu_share", 0.125, "deadline", "cycles is 4× the"),
        ("streams", 2, "deadline", "cycles is 2× the"),
        ("cycles_per_instruction", 50, "deadline", "time: "),
    ):
        answer, found = candidates("--tau=100", **exact | {key: value})
        assert (answer["missing"], found["observer"]["limits"][0]) == (0, limit)
        assert words in found["observer"]["reason"]
        assert found["zscore"]["accepted"] or key == "cycles_per_instruction"
    swept = engine("sweep", "--ecu", profile(**exact), "--tau=100,101", "--json").json["sweep"]
    assert [each["coverage"] for each in swept if each["detector"] == "observer"] == [1, 0]


def test_a_rate_below_the_recordings_is_not_said_to_fit(db):
    for tau, warned in ((1, True), (None, False)):
        answer = Study(db).select(ecu="s32k144", tau=tau)
        page = Study(db).report(f"{tau}.html", answer).read_text(encoding="utf-8")
        assert ("These alarms hold only at" in page) == warned
        assert ("its alarms need" in summary(answer).fit) == warned


def test_a_rate_below_the_recordings_is_ready_nowhere(db, monkeypatch):
    monkeypatch.setattr(Candidate, "readiness", Readiness.READY)
    for tau, word, title in ((1, "unproven", "No-go: not yet proven"), (None, "ready", "Go")):
        answer = Study(db).select(ecu="s32k144", tau=tau)
        said = answer.as_json()["readiness"], answer.answer[0], summary(answer).verdict
        assert all(each.lower().startswith(word) for each in said)
        assert decision(answer, "").title == title


def test_an_uncounted_core_says_what_to_do(db):
    assert "Nothing has been counted on a Cortex-M7 yet" in candidates(target="cortex-m7")[0]["answer"][0]


def test_the_share_of_right_suspects_is_not_claimed_for_c_with_a_rule_of_its_own(db):
    assert query(
        db,
        "SELECT DISTINCT detector FROM runs JOIN firmware_costs USING (artifact_id) WHERE rough_suspects "
        "ORDER BY 1",
    ) == [("lof",)]
    for ecu, rough in ((None, set()), ("s32k144", {"lof"})):
        answer = Study(db).select(ecu=ecu)
        assert {c.detector for c in answer.configs if Study(db).alarms(answer, c).rough_suspects} == rough
    assert engine("export", run_of(db, "lof"), "--c", "--prefix=bench", "--out=out").status == 0
    assert "does not hold for the C" in " ".join(Path("out/bench.h").read_text().replace("*", "").split())


def test_a_count_that_was_cut_off_is_missing_and_no_verdict(db):
    with Study(db).file.writing() as connection:
        connection.execute("UPDATE firmware_costs SET status = 'failed', weight_bytes = NULL, cycles = NULL")
    answer, found = candidates()
    assert (answer["missing"], found["observer"]["verdict"]) == (6, "incomplete")
    assert candidates("--run-missing")[1]["observer"]["verdict"] == "feasible"


def test_a_shared_model_is_counted_on_its_first_entity_however_it_is_asked_for(tmp_path):
    (tmp_path / "drives").mkdir()
    for seed in range(3):
        write_drive(tmp_path / "drives" / f"{seed}.csv", seed=seed)
    study = Study(tmp_path / "runs.duckdb")
    study.run(tmp_path / "drives", fit="pooled", detectors="zscore", scales=1)
    study.run(detectors="zscore", scales=1, entities="2", targets="cortex-m4f")
    counted_on = "SELECT entity FROM audit JOIN runs USING (run_id) WHERE event = 'target'"
    assert query(study.file.path, counted_on) == [("0",)]


def test_a_full_disk_fails_no_count_and_two_programs_store_each_once(db):
    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = "run", "--detectors=zscore", "--scales=0.25", "--runtimes=onnx", "--targets=rv32imafc"
    for words in (command, ("export", run_of(db, "zscore"), "--c", "--out=out")):
        called = finish(start_engine(*words, preexec_fn=fill_up))
        assert (called.status, "Traceback" in called.err, "space" in called.err) == (2, False, True), (
            called.err
        )
    assert not Path("out").exists()
    assert [finish(each).status for each in [start_engine(*command), start_engine(*command)]] == [0, 0]
    assert query(db, "SELECT status FROM firmware_costs WHERE target = 'rv32imafc'") == [("ok",)]


@pytest.mark.slow
def test_the_demo_fleet_is_long_enough_to_be_ready(tmp_path):
    study = Study(tmp_path / "runs.duckdb")
    study.run("demo-fleet", detectors="observer", scales=0.25, threads=1, targets="cortex-m4f")
    assert study.select(ecu="s32k144").readiness == "ready"


def test_a_disturbed_host_timing_does_not_matter_to_a_microcontroller(db):
    with Study(db).file.writing() as connection:
        connection.execute("UPDATE costs SET noisy = true, latency_p99_us = 1e9")
    answer, found = candidates()
    assert (answer["missing"], found["observer"]["verdict"]) == (0, "feasible")


def test_another_core_is_counted_without_fitting_and_what_cannot_fit_is_not_compiled(db):
    fits = query(db, "FROM fits")
    answer, found = candidates(target="rv32imafc", flash="3kB")
    assert (answer["missing"], found["lof"]["reason"]) == (6, "not yet counted on rv32imafc")
    answer, found = candidates("--run-missing", target="rv32imafc", flash="3kB")
    assert (answer["missing"], answer["recommendation"]["detector"], query(db, "FROM fits")) == (
        0,
        "zscore",
        fits,
    )
    assert "its weights alone" in found["lof"]["reason"]
    assert found["lof"]["instructions"] is None
    answer, found = candidates("--run-missing", target="rv32imafc", flash="1MB")
    assert found["lof"]["accepted"]


def test_a_named_part_reaches_the_answer_the_plots_and_the_report(db):
    answer = Study(db).select(ecu="S32K144")
    assert (answer.question.max_flash, answer.question.max_memory, answer.question.most_cycles) == (
        128e3,
        16e3,
        1.6e6,
    )
    assert any(line.startswith("It fits s32k144") for line in answer.answer)
    assert "flash" in answer.pareto("flash")._repr_html_()
    page = Study(db).report("report.html", answer).read_text(encoding="utf-8")
    assert "cycles are estimated" in page
    assert "estimated cycles per sample" in page


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"target": "z80"}, "cortex-m0plus"),
        ({"clock": None}, "no clock"),
        ({"clock": 80}, "80MHz"),
        ({"clock": "fast"}, "its clock"),
        ({"target": None}, "with a target"),
        ({"slowdown": 3}, "without a target"),
        ({"flash": "-1kB"}, "its flash"),
    ],
)
def test_a_wrong_profile_is_refused(db, keys, words):
    engine("select", "--ecu", profile(**keys)).refused(words)


def test_wrong_flags_and_a_missing_extra_are_refused(db, monkeypatch):
    export = "export", run_of(db, "zscore"), "--out=out"
    engine("run", "--targets=z80").refused("z80", "rv32imafc")
    engine("select", "--max-flash=1kB").refused("--ecu")
    engine("select", "--ecu=s32k145").refused("s32k144")
    for prefix in ("", "1st", "a-b", "stdint", "../x"):
        engine(*export, f"--prefix={prefix}").refused("--prefix")
    monkeypatch.setattr(toolchain, "is_installed", lambda: False)
    for command in (("run", "--targets=cortex-m7"), ("run", "--runtimes=c"), (*export, "--c")):
        engine(*command).refused("[mcu]")
    assert engine("select", "--ecu=s32k144").status == 0
    assert not Path("out").exists()


def test_a_plug_in_gets_c_and_a_runtime_without_a_graph_is_skipped(tmp_path):
    drive, db = write_drive(tmp_path / "drive.csv"), tmp_path / "runs.duckdb"
    flags = "--detectors=tracker,pyod:PCA", "--scales=1", "--targets=cortex-m0plus"
    assert finish(start_engine("run", drive, *flags, "--db", db)).status == 0
    sql = "SELECT detector, c.status, c.reason FROM target_costs c JOIN results USING (run_id) ORDER BY 1"
    assert query(db, sql) == [
        ("pyod:PCA", "skipped", "the runtime pyod has no graph to generate C from"),
        ("tracker", "ok", None),
    ]


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no gcc")
def test_a_failed_run_is_not_counted(tmp_path):
    flags = "--detectors=gives_nan,centres_its_batch,zscore", "--scales=1", "--targets=cortex-m4f", "--json"
    for _ in range(2):
        called = finish(start_engine("run", write_drive(tmp_path / "a.csv"), *flags, "--db", tmp_path / "db"))
        assert (called.status, called.json["failed"]) == (1, 2), called.err
    assert query(tmp_path / "db", "SELECT status FROM firmware_costs") == [("ok",)]


def test_the_self_test_passes_and_notices_a_changed_monitor(db):
    assert engine("export", run_of(db, "observer"), "--c", "--prefix=sway", "--out=out").status == 0

    def selftest():
        subprocess.run(
            [
                "gcc",
                "-std=c99",
                "-Wall",
                "-Wextra",
                "-Wconversion",
                "-pedantic",
                "-Werror",
                "sway.c",
                "selftest.c",
            ],
            cwd="out",
            check=True,
        )
        return subprocess.run(["out/a.out"], capture_output=True, text=True, check=False)

    passed = selftest()
    assert (passed.returncode, "wrong=0" in passed.stdout) == (0, True)
    Path("log.txt").write_text(passed.stdout)
    engine("calibrate", "log.txt", "--ecu=s32k144").refused("not timed")
    source = Path("out/sway.c")
    source.write_text(source.read_text().replace("state->score[0];", "state->score[0] * 1.01f;"))
    failed = selftest()
    Path("log.txt").write_text(failed.stdout)
    assert failed.returncode == 1
    engine("calibrate", "log.txt", "--ecu=s32k144").refused("another result")


def test_calibrate_takes_the_worst_ratio_from_a_terminal_log(db):
    line = (
        "[12:00] ecolad selftest passed: run=ab12 rows=90 wrong=0 cycles={} cortex-m4f=1000 cortex-m7=900 "
        "end\r\n"
    )
    Path("log.txt").write_text("boot\r\n" + line.format(1500) + line.format(1601), encoding="utf-16")
    assert engine("calibrate", "log.txt", "--ecu=s32k144", "--out=board.toml").status == 0
    ecu = load_ecu("board.toml")
    assert (ecu.name, ecu.cycles_per_instruction, ecu.flash_bytes, ecu.clock_hz) == (
        "board",
        1.61,
        128e3,
        80e6,
    )
    engine("calibrate", "log.txt").refused("--ecu")
    engine("calibrate", "log.txt", "--ecu=s32k118").refused("--targets cortex-m0plus")
    for cycles in (100, 2**32 - 1500):
        Path("log.txt").write_text(line.format(cycles))
        engine("calibrate", "log.txt", "--ecu=s32k144").refused("own clock, upwards")
    Path("log.txt").write_text(line.format(1500)[:-12])
    engine("calibrate", "log.txt", "--ecu=s32k144").refused("cut short")


@pytest.mark.skipif(
    not all(map(shutil.which, ("arm-none-eabi-gcc", "qemu-system-arm", "cppcheck"))),
    reason="it needs Arm's gcc, QEMU and cppcheck",
)
def test_an_export_passes_under_another_compiler_and_emulator_and_cppcheck(db):
    assert engine("export", run_of(db, "observer"), "--c", "--out=out").status == 0
    build = (
        "arm-none-eabi-gcc -std=c99 -Wall -Wextra -Wconversion -pedantic -Werror -O2 -mcpu=cortex-m4 "
        "-mfpu=fpv4-sp-d16 -mfloat-abi=hard --specs=rdimon.specs -Wl,--section-start=.vectors=0 monitor.c "
        "selftest.c"
    )
    subprocess.run([*build.split(), BOARD], cwd="out", check=True)
    qemu = "qemu-system-arm -M mps2-an386 -nographic -semihosting -icount shift=6 -kernel out/a.out"
    said = subprocess.run(
        qemu.split(), capture_output=True, text=True, timeout=60, check=True, stdin=subprocess.DEVNULL
    )
    Path("log.txt").write_text(said.stdout + said.stderr)
    assert engine("calibrate", "log.txt", "--ecu=s32k144", "--out=board.toml").status == 0
    # QEMU is set to 64 ns an instruction, on a clock of 25 MHz. The rest is the other compiler.
    assert load_ecu("board.toml").cycles_per_instruction == pytest.approx(1.6, rel=0.3)
    check = "cppcheck --enable=warning,style,performance,portability --std=c99 --error-exitcode=1 -q out"
    subprocess.run(check.split(), check=True)
