import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, where torch's idle threads would spin on the cores that the others need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings, which are too large for the repository."""
    folder = Path(os.environ.get("ECOLAD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public recordings are absent: set ECOLAD_DATA to their folder")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_machine(tmp_path_factory, pytestconfig):
    """Tests neither wait for a real run's timing lock nor touch the user's settings."""
    folder = tmp_path_factory.mktemp("machine")
    os.environ["ECOLAD_LOCK_DIR"] = str(folder)
    # The compiler's own libraries take seconds to build, so they are kept from one test run to the next.
    os.environ["XDG_CACHE_HOME"] = str(pytestconfig.rootpath / ".pytest_cache")
    os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = str(folder)
