"""What is stored is its owner's alone, what is passed on has no token, and Redis runs no code."""

import os
import pickle
import shutil
from dataclasses import dataclass
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path

import pytest
from scrapy import Field, Item, Request, Spider
from support.sites import Reply, page, prose, tree

from scrapy_smartdedup._stores import upgrades, values
from scrapy_smartdedup._urls.display import without_tokens

TOKEN = "Zk3x9QvT7mLp2WbN8cRd"


def test_a_job_folder_is_for_its_owner_alone(serve, crawl, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "releases/2.0/adaptive", tmp_path / "old")
    (old / "spider.state").write_bytes(pickle.dumps({}))
    for folder in (tmp_path / "new", old):
        crawl(
            serve(tree(3)).url("/p/1"),
            JOBDIR=str(folder),
            CLOSESPIDER_PAGECOUNT=1,
            deny=["site.test"],
            clean=False,
        )
        modes = {one.name: one.stat().st_mode & 0o077 for one in (folder, *folder.iterdir())}
        assert "spider.state" in modes
        assert not any(modes.values()), modes


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"https://a.test/reset/{TOKEN}?x=1", "https://a.test/reset/*?x=1"),
        ("https://u:pw@a.test/?api_key=abc&page=2", "https://u@a.test/?api_key=*&page=2"),
        ("/login?next=%2Fa%3Ftoken%3Dabc", "/login?next=%2Fa%3Ftoken%3D*"),
        ("/f/123e4567-e89b-12d3-a456-426614174000", "/f/*"),
        ("/get?h=Zk#x#QvT#mLp#WbN#cRd", "/get?h=*"),
        ("/blog/2024/how-to-feed-10-birds-in-winter?sort=price", None),
        ("/wiki/Internationalization_and_localization", None),
    ],
)
def test_what_is_masked(text, shown):
    assert without_tokens(text) == (shown or text)


def test_alerts_and_the_report_show_no_token(serve, crawl, tmp_path):
    links = [f"/a/a/a/a/a/a/?token=hunter2&u={TOKEN}", f"/fails/{TOKEN}", "/ok?password=hunter2"]
    site = serve(lambda v: Reply("", 400) if "fails" in v.path else page(prose(v.path), links))
    done = crawl(site.url(), report=str(tmp_path / "report.html"))
    passed_on = (tmp_path / "report.html").read_text() + str(done.alerts)
    assert "has a trap" in passed_on
    assert not any(secret in passed_on for secret in ("hunter", TOKEN[:4], "QvT", "WbN"))


class Product(Item):
    name = Field()


@dataclass(frozen=True)
class Offer:
    price: Decimal


CARRIED = {
    "plain": [1, 2.5, None, "é\udc80", b"\xff", {3: True}, 1 << 70],
    "kinds": (
        (1, 2),
        {1},
        frozenset("a"),
        date(2024, 1, 2),
        datetime(2024, 1, 2, tzinfo=timezone.utc),
    ),
    "items": [Product(name="mug"), Offer(Decimal("1.10"))],
}


class Carrying(Spider):
    name = "carrying"

    def parse(self, response):
        yield Request(
            response.urljoin("/p/2"), self.after, cb_kwargs=CARRIED, meta={"more": CARRIED}
        )
        yield Request(response.urljoin("/p/3"), self.after, cb_kwargs={"odd": Path("x")})

    def after(self, response, **carried):
        is_whole = repr(carried) == repr(response.meta.get("more")) == repr(CARRIED)
        yield {"url": response.url, "is_whole": is_whole}


def test_redis_carries_what_spiders_put_in_a_request(serve, crawl, redis):
    done = crawl(serve(tree(3)).url("/p/1"), f"{__name__}.Carrying", redis_url=redis.url)
    assert sorted((one["url"][-1], one["is_whole"]) for one in done.items) == [
        ("2", True),
        ("3", False),
    ]
    assert done.stats["smartdedup/queue/unserializable"] == 1
    assert "waits in memory" in done.log


class Touch:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_in_the_job_is_refused_unless_the_user_asks_for_pickle(
    serve, crawl, redis, tmp_path
):
    site, job = serve(tree(9)), {"redis_url": redis.url}
    crawl(site.url("/p/1"), site_quota=1, SCHEDULER_SERIALIZER="pickle", **job)
    key = "smartdedup:follow:{s0}:items"
    member, item = next(iter(redis.client.hgetall(key).items()))
    redis.client.hset(
        key, member, item.partition(b"\0")[0] + b"\0" + pickle.dumps(Touch(tmp_path / "ran"))
    )
    done = crawl(site.url("/p/1"), clean=False, **job)
    assert done.stats["finish_reason"] == "smartdedup_unreadable_requests"
    assert not (tmp_path / "ran").exists()
    redis.client.hset(key, member, item)
    assert len(crawl(site.url("/p/1"), SCHEDULER_SERIALIZER="pickle", **job).pages) == 8


def test_converting_a_pickle_runs_no_code(tmp_path):
    harmful = pickle.dumps({"meta": Touch(tmp_path / "ran")})
    assert upgrades.safe_request(harmful) == harmful
    assert not (tmp_path / "ran").exists()
    safe = upgrades.safe_request(pickle.dumps(CARRIED, 5)).removeprefix(values.REQUEST)
    assert values.loads(safe, is_exact=True) == CARRIED
