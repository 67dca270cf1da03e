"""The app, the command and Python give one answer."""

import pytest

from engine import Study
from tests.commands import engine
from tests.ecolad_tui.driving import change, opened, write_drive


async def answers(db, **question):
    async with opened(db, **question) as user:
        in_the_app = user.main.state.answer.answer
    flags = [f"--{name}={value}" for name, value in question.items()]
    assert engine("select", "--json", "--db", db, *flags).json["answer"] == in_the_app
    assert Study(db).select(**question).answer == in_the_app
    return " ".join(in_the_app)


async def test_a_profile_s_host_is_followed(db, tmp_path):
    change(
        db,
        "INSERT INTO runs SELECT * REPLACE ('x' || run_id AS run_id, 'Rig' AS host) FROM runs WHERE "
        "detector = 'zscore'",
    )
    change(db, "INSERT INTO detector_versions SELECT * REPLACE ('Rig' AS host) FROM detector_versions")
    (profile := tmp_path / "ecu.toml").write_text('host = "Rig"\nslowdown = 2.0\n')
    assert "Best: pca" in await answers(db)
    assert "Best (projected): zscore" in await answers(db, ecu=str(profile))


@pytest.mark.parametrize("written", ["a.csv", "new.csv"])
async def test_a_changed_or_new_file_is_noticed(tmp_path, written):
    (folder := tmp_path / "drives").mkdir()
    write_drive(folder / "a.csv")
    Study(db := tmp_path / "own.duckdb").run(folder, detectors="pca", tiers="cpu-1t")
    write_drive(folder / written, seed=5)
    said = await answers(db)
    assert (written in said, "Nothing is missing" in said) == (True, False)
