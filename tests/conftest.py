import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before Scrapy is imported: its cookie middleware would download the public suffix list.
os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""

from support.crawls import Crawls
from support.redis_servers import RedisServers
from support.sites import Sites

QUIET = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, **QUIET)
settings.register_profile("long", max_examples=int(os.environ.get("EXAMPLES", 50_000)), **QUIET)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def program(name, advice):
    """In CI a missing program is a failure, so that no test is skipped there."""
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: {advice}")
    return shutil.which(name)


@pytest.fixture
def serve():
    with Sites() as sites:
        yield sites.serve


@pytest.fixture
def crawl(tmp_path):
    with Crawls(tmp_path) as crawls:
        yield crawls


@pytest.fixture
def redis_servers(tmp_path):
    program("redis-server", "install it, as with `apt-get install redis-server`")
    with RedisServers(tmp_path) as servers:
        yield servers


@pytest.fixture
def redis(redis_servers):
    return redis_servers.start()


@pytest.fixture
def chromium():
    return program("chromium", "install it, as with `apt-get install chromium`")


@pytest.fixture(params=["memory", "folder", "redis"])
def any_store(request, tmp_path):
    """Settings for each kind of store."""
    if request.param == "redis":
        return {"SMART_DEDUP_REDIS_URL": request.getfixturevalue("redis").url}
    return {"JOBDIR": str(tmp_path / "job")} if request.param == "folder" else {}


@pytest.fixture(params=["folder", "redis"])
def lasting_store(request, tmp_path):
    """Settings for each store that outlasts a process."""
    if request.param == "redis":
        url = request.getfixturevalue("redis").url
        return {"SMART_DEDUP_REDIS_URL": url, "SMART_DEDUP_LEASE": 2}
    return {"JOBDIR": str(tmp_path / "job")}


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the outside corpora in ../shared")
    return folder
