"""After kill -9 the feeds hold what an unbroken stock crawl writes. Failures are not forgotten."""

import csv
import io
import json
import pickle
import re

import pytest
from support.crawls import STOCK, address, command
from support.sites import Reply, page, prose, tree, wait_for
from support.spiders import Follow

from .harness import Plain, path_of

pytestmark = pytest.mark.engine

SIZE = 90


class Remembering(Follow):
    filtered_start = True

    def item(self, response):
        getattr(self, "state", {}).setdefault("urls", set()).add(response.url)
        return {"url": response.url, "text": f'"{response.css("div::text").get()}",\nand more'}


def feeds_in(folder):
    return {
        str(folder / "items.jsonl"): {"format": "jsonlines", "overwrite": True},
        str(folder / "items.csv"): {"format": "csv"},
        str(folder / "batch-%(batch_id)d.csv"): {"format": "csv", "batch_item_count": 7},
        str(folder / "at-%(time)s.jsonl"): {"format": "jsonlines"},
    }


def distinct_items(folder, names):
    """A page that was in flight at the kill is fetched again, so its item may stand twice."""
    items = []
    for file in folder.glob(names):
        text = io.StringIO(file.read_bytes().decode(), newline="")
        items += csv.DictReader(text, strict=True) if ".csv" in names else map(json.loads, text)
    return {json.dumps(item) for item in items}


@pytest.mark.parametrize("store", ["folder", "redis"])
@pytest.mark.slow(runs=1)
def test_feeds_and_spider_state_survive_kill_9(serve, crawl, store, stored, tmp_path):
    site, stock, ours = serve(tree(SIZE, pause=0.02)), tmp_path / "stock", tmp_path / "ours"
    start = site.url("/p/1"), path_of(Remembering)
    crawl(*start, FEEDS=feeds_in(stock), **STOCK)
    options = {"FEEDS": feeds_in(ours), "CONCURRENT_REQUESTS": 4, **stored}
    for _ in range(2):
        doomed = crawl.start(*start, **options)
        wait_for(lambda doomed=doomed: len(doomed.items) >= 20)
        doomed.kill()
    assert crawl(*start, **options).items
    for names in ("items.jsonl", "items.csv", "batch-*.csv", "at-*.jsonl"):
        assert len(expected := distinct_items(stock, names)) == SIZE
        assert distinct_items(ours, names) == expected, names
    if store == "folder":
        assert len(pickle.loads((tmp_path / "job/spider.state").read_bytes())["urls"]) == SIZE


@pytest.mark.parametrize("store", ["folder"])
def test_a_new_job_overwrites_its_feed(serve, crawl, stored, tmp_path):
    (feed := tmp_path / "items.jsonl").write_text("{}\n" * 5)
    options = {"FEEDS": {str(feed): {"format": "jsonlines", "overwrite": True}}, **stored}
    crawl(serve(tree(3)).url("/p/1"), path_of(Remembering), **options)
    assert len(feed.read_text().splitlines()) == 3


@pytest.mark.parametrize("store", ["folder"])
def test_a_feed_that_cannot_be_written_does_not_spend_the_job(serve, crawl, stored, tmp_path):
    start = serve(tree(20)).url("/p/1"), path_of(Remembering)
    full = crawl(*start, FEEDS={"/dev/full": {"format": "jsonlines"}}, clean=False, **stored)
    assert full.stats["finish_reason"] == "smartdedup_store_failed"
    assert "/dev/full cannot be written" in full.log
    assert len(crawl(*start, **stored).items) == 20


def healthy(visit):
    return page(prose(visit.path), [f"/note/{n}" for n in range(30)] if visit.path == "/" else [])


def failing(visit):
    if visit.number is not None and visit.number < 5:
        return Reply("", 500)
    if visit.number in (5, 6, 7):
        return Reply("x" * 5000)  # more than DOWNLOAD_MAXSIZE
    return healthy(visit)


FAILING = {"DOWNLOAD_MAXSIZE": 4000, "RETRY_TIMES": 1, "clean": False}


def test_the_summary_counts_failures_by_cause(compare):
    stock, ours = compare.both(lambda: failing, Plain, **FAILING)
    assert (ours.items, ours.events) == (stock.items, stock.events)
    assert re.search(r"\b8 requests failed.*\b5 HTTP 500, 3 \w*Cancelled", ours.crawl.log)


class Once(Plain):
    async def start(self):
        async for request in super().start():
            yield request.replace(dont_filter=False)


@pytest.mark.parametrize("store", ["folder", "redis"])
@pytest.mark.slow(runs=1)
def test_a_job_keeps_its_failed_requests_for_the_retry_command(serve, crawl, stored, tmp_path):
    site, feed = serve(failing), tmp_path / "items.jsonl"
    start = site.url(), path_of(Once)
    stored["FEEDS"] = {str(feed): {"format": "jsonlines", "overwrite": True}}
    assert len(crawl(*start, **FAILING, **stored).items) == 22
    site.app = healthy
    assert re.search(r"\b8\b", command("retry", address(stored)).out)
    assert len(crawl(*start, **stored).items) == 8
    assert len(distinct_items(tmp_path, feed.name)) == 30
