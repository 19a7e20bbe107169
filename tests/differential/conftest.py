import pytest

from .harness import Comparison


@pytest.fixture
def store():
    """A test chooses another by a parameter of this name."""
    return "memory"


@pytest.fixture
def stored(request, store, tmp_path):
    """The settings for that store."""
    if store == "redis":
        return {"SMART_DEDUP_REDIS_URL": request.getfixturevalue("redis").url, "lease": 1}
    return {"JOBDIR": str(tmp_path / "job")} if store == "folder" else {}


@pytest.fixture
def compare(serve, crawl, stored):
    return Comparison(serve, crawl, stored)
