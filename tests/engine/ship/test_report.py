import csv
from html.parser import HTMLParser

import duckdb
import pytest

from engine import Study
from tests.commands import engine, write_drive
from tests.handmade import make_store, run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def store_named(name, **about):
    runs = [run("pca", name, dataset=name, tier="cpu-1t"), run("lof", name, 0.9, p99=3000, dataset=name)]
    make_store("runs.duckdb", runs, [name], name, **about)


def test_the_page_stands_alone_and_users_text_stays_text(tmp_path):
    store_named("<script>alert(1)</script>", labels="injected")
    assert engine("report", "--out", "r.html").status == 0
    page = Page(tmp_path / "r.html")
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.tags.count("svg") == 4
    for words in (
        "for <script>alert(1)</script>",
        "Best: pca",
        "p99 3 ms misses the 2 ms deadline",
        "(injected)",
    ):
        assert words in page.text


@pytest.mark.parametrize("runs", [[], [run("pca", auc_pr=None)]])
def test_a_store_without_runs_or_labels_gives_every_table_and_a_page(tmp_path, runs):
    make_store("runs.duckdb", runs, events=None, labels="none")
    for command in ("ladder", "sweep", "audit", "ladder --json", "sweep --json", "report --out r.html"):
        assert engine(*command.split()).status == 0
    assert engine("select").status == (0 if runs else 1)
    assert "no labels" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2+3", " +1"])
def test_a_formula_stays_text_in_the_csv_and_exact_in_parquet(tmp_path, name):
    store_named(name)
    engine("report", "--out", "r.csv")
    engine("report", "--out", "it's.parquet")
    with (tmp_path / "r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["dataset"], rows[0]["auc_pr"], rows[0]["labels"]) == (f"'{name}", "0.9", "given")
    assert duckdb.read_parquet("it's.parquet").select("dataset").fetchall() == [(name,)] * 2


@pytest.mark.parametrize("name", ["r.csv", "r.html", "r.parquet"])
def test_a_report_replaces_only_an_earlier_report(tmp_path, name):
    store_named("fleet")
    assert [engine("report", "--out", name).status for _ in range(2)] == [0, 0]
    for mine in (
        "mine",
        "run_id,latency_p99_us,board,my notes\n2cfd06d5,412,S32K344,three days of bench work\n",
    ):
        (tmp_path / name).write_text(mine)
        engine("report", "--out", name).refused("not an earlier report")
        assert (tmp_path / name).read_text() == mine


def test_a_users_own_selection_of_the_results_is_not_replaced():
    store_named("fleet")
    Study().results().select("run_id, latency_p99_us").write_parquet("mine.parquet")
    engine("report", "--out", "mine.parquet").refused("not an earlier report")


def test_a_table_is_not_written_among_a_datasets_recordings(tmp_path):
    (tmp_path / "fleet").mkdir()
    write_drive(tmp_path / "fleet" / "drive.csv")
    engine("run", "fleet", "--detectors=zscore", "--tiers=cpu-1t")
    engine("report", "--out", "fleet/runs.csv").refused("recording of fleet")
