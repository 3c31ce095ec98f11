import os
from pathlib import Path

import pytest
from hypothesis import settings

# Threads that spin while another test holds their core made small models five times as slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep scans and the app's saved work out of the user's own folders."""
    os.environ["PADWISE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PADWISE_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real corpora that may lie beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpora").is_dir():
        pytest.skip("no real corpora beside the checkout")
    return folder


@pytest.fixture(scope="session")
def sample_data():
    return ROOT / "sample_data"
