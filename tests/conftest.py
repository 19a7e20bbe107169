import os
import shutil
from collections import defaultdict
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


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run every case of the slow tests")


def pytest_collection_modifyitems(config, items):
    """Of a slow test's cases, a few run by default. Tests take turns to begin with the last."""
    slow = defaultdict(list)
    for item in () if config.getoption("--all") else items:
        if item.get_closest_marker("slow"):
            slow[item.path, item.originalname].append(item)
    left_out = []
    for (_, name), cases in slow.items():
        options = cases[0].get_closest_marker("slow").kwargs
        runs, cases = options["runs"], cases[:: -1 if len(name) % 2 else 1]
        cases.sort(key=lambda case: not case.name.endswith(f"[{options.get('first')}]"))
        kept = [cases[at * len(cases) // runs] for at in range(runs)]
        left_out += [case for case in cases if case not in kept]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    items.sort(key=lambda item: item.name != "test_the_tutorial")  # or all would wait for it


def program(name, advice):
    """In CI a missing program is a failure, so that no test is skipped there."""
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: {advice}")
    return shutil.which(name)


@pytest.fixture(autouse=True)
def no_rule_fails(caplog):
    """A rule's exception is only logged, which must not hide it from a test."""
    yield
    assert not [one for one in caplog.get_records("call") if "A rule has failed" in str(one.msg)]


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
