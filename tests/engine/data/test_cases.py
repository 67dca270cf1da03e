"""Made-up files in the shapes of real exports, each with its right result or the words of its refusal."""

import json
import re
import time
from pathlib import Path

import pytest

from engine.cli.main import main

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "expected.json").read_text())
LEEWAY = {"rows": 2, "anomaly_rows": 0, "train_anomaly_rows": 1, "events": 0, "entities": 0}


@pytest.fixture
def case(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(FOLDER)
        for name, value in CASES[request.param].get("env", {}).items():
            patch.setenv(name, value)
        time.tzset()
        yield CASES[request.param]
    time.tzset()


@pytest.mark.parametrize("case", CASES, indirect=True)
def test_a_case_is_read_rightly_or_refused_for_its_cause(case, capsys):
    status = main(["inspect", "--json", *case["args"]])
    output, message = capsys.readouterr()
    if status or case.keys() == {"args", "refusal"}:
        assert status == 2 and "refusal" in case, message
        cause = re.sub(r"\S*/\S+", "", message)
        assert all(re.search(words, cause, re.IGNORECASE) for words in case["refusal"]), message
        return
    entities = json.loads(output)["entities"]
    found = entities[0] | {"entities": len(entities)}
    for key in LEEWAY.keys() & case.keys():
        assert found[key] == pytest.approx(case[key], abs=LEEWAY[key]), key
    assert found["rate_hz"] == case.get("rate_hz", found["rate_hz"])
    ranges = {signal["name"]: [signal["min"], signal["max"]] for signal in found["signals"]}
    if "signals" in case:
        assert ranges.keys() == case["signals"].keys()
    for name, expected in (case.get("signals") or case.get("has", {})).items():
        assert ranges[name] == pytest.approx(expected, rel=1e-4)
    if "largest" in case:
        assert max(high for _, high in ranges.values()) <= case["largest"]
