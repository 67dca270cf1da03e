import re
from pathlib import Path

import pytest

from engine.codegen.operators import RULES
from scripts import parameters

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_parameter_tables_are_those_of_the_catalogues():
    assert parameters.PAGE.read_text(encoding="utf-8") == parameters.page(), "run scripts/parameters.py"


def test_every_operator_of_the_c_generator_is_listed():
    listed = (ROOT / "docs" / "microcontrollers.md").read_text(encoding="utf-8").partition("## Operators")[2]
    assert set(RULES) - {"Nearest"} <= set(re.findall(r"\w+", listed))


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in anchors, f"{name}#{anchor}"
