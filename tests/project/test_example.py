import sys
from pathlib import Path

import pytest
from support.crawls import STOCK, command, command_json
from support.spiders import Follow

from scrapy_smartdedup import Guard

PROJECT = Path(__file__).parents[2] / "example_project"
sys.path.insert(0, str(PROJECT))

from example.pages import REAL  # noqa: E402
from example.pipelines import search  # noqa: E402
from example.site import Limiter, serving  # noqa: E402


@pytest.mark.slow(runs=0)  # the tutorial crawls the same site
def test_the_example_ends_with_every_real_page_in_its_index(tmp_path):
    with serving() as site:
        words = [
            "crawl",
            "pages",
            "-a",
            f"url={site.url}",
            *("-s", "SMART_DEDUP_ALLOWANCE=50", "-s"),
            f"SEARCH_INDEX={tmp_path / 'index'}",
        ]
        assert "ERROR" not in command(*words, module="scrapy", cwd=PROJECT).err
    assert {target.partition("?")[0] for target in site.served} >= REAL
    assert search(str(tmp_path / "index"), ["event/7"])[0][1] == "/event/7"
    assert search(str(tmp_path / "index"), ["heron", "quartz"])


def test_a_guarded_site_costs_stock_scrapy_pages_and_us_none(crawl, tmp_path):
    guard, found = Guard(tmp_path / "guard"), []
    for settings in ({}, STOCK):
        with serving(Limiter(guard, "1/3s", burst=16)) as site:
            starts = [site.url + target[1:] for target in sorted(REAL) if "wiki" in target]
            done = crawl(starts, "project.test_example.Shallow", clean=not settings, **settings)
            found.append(len(done.pages))
    assert found[0] == 20 > found[1]
    guard.close()
    assert command_json("top", tmp_path / "guard")[0]["key"] == "127.0.0.1"


def test_only_a_named_proxy_is_believed():
    header = ["6.6.6.6, 10.0.0.9"]
    assert Limiter(Guard(), "1/s", 0).client("127.0.0.1", header) == "127.0.0.1"
    assert Limiter(Guard(), "1/s", 0, proxy="127.0.0.1").client("127.0.0.1", header) == "10.0.0.9"


class Shallow(Follow):
    def targets(self, response):
        return []
