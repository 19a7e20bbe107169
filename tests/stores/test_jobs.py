"""Jobs that are stopped, killed, resumed and run again."""

import random
import resource
import sqlite3
import time
from contextlib import closing

import pytest
from scrapy import Request
from support.crawls import BREADTH_FIRST, STOCK, address, command, command_json
from support.sites import page, prose, tree, wait_for
from support.spiders import Follow

from scrapy_smartdedup._stores.description import FORMAT

FILTERED = {"filtered_start": True}
UNFILTERED = {"filtered_start": False}


@pytest.mark.parametrize("seen", ["exact", "bloom"])
@pytest.mark.engine
@pytest.mark.slow(runs=2)
def test_kill_9_loses_no_page(serve, crawl, lasting_store, seen):
    site, pages, pick = serve(tree(160, pause=0.01)), set(), random.Random(1)
    options = {
        "arguments": FILTERED,
        "seen": seen,
        "CONCURRENT_REQUESTS": 4,
        "site_quota": 160,
        **lasting_store,
    }
    for _ in range(4):
        goal = len(site.visits) + pick.randrange(5, 30)
        doomed = crawl.start(site.url("/p/1"), **options)
        wait_for(lambda goal=goal: len(site.visits) >= goal)
        doomed.kill()
        pages |= set(doomed.pages)
    assert len(pages) < 160
    assert len(pages | set(crawl(site.url("/p/1"), **options).pages)) == 160
    assert len(site.visits) <= 160 + 4 * 16


@pytest.mark.slow(runs=1)
def test_a_finished_job_says_so_until_it_is_reset(serve, crawl, lasting_store):
    site = serve(tree(9))
    options = {"arguments": FILTERED, **lasting_store}
    crawl(site.url("/p/1"), **options)
    again = crawl(site.url("/p/1"), **options)
    assert not again.pages
    assert "already finished" in again.log
    status = command_json("status", address(lasting_store))
    assert [status[name] for name in ("seen", "kept", "queued", "leased", "workers")] == [
        9,
        9,
        0,
        0,
        0,
    ]
    assert status["memory_bytes"] > 0
    command("reset", address(lasting_store))
    assert "holds no job" in command("status", address(lasting_store), status=2).err
    assert len(crawl(site.url("/p/1"), **options).pages) == 9


def test_patterns_are_resumed(serve, crawl, lasting_store):
    site = serve(lambda visit: page("", [f"/item/{len(site.visits)}"]))
    for _ in range(2):
        crawl(site.url(), arguments=UNFILTERED, mode="smart", **lasting_store)
    assert sum(target.startswith("/item") for target in site.hits) == 1


def test_a_nightly_job_refetches_listings_only(serve, crawl, lasting_store):
    articles = 15

    def app(visit):
        if visit.path == "/":
            return page("", [f"/list?page={n}" for n in range(15)])
        if visit.path == "/list":
            return page(
                prose(visit.target),
                [f"/a/{n}" for n in range(articles) if n % 15 == int(visit.query["page"])],
            )
        return page(prose(visit.path))

    site = serve(app)
    options = {"arguments": UNFILTERED, "revisit_after": {"/list": 0.2}, **lasting_store}
    crawl(site.url(), **options)
    articles = 17
    time.sleep(0.2)
    again = crawl(site.url(), **options)
    assert sorted(target for target in again.pages if target.startswith("/a/")) == [
        "/a/15",
        "/a/16",
    ]
    assert len(again.pages) == 1 + 15 + 2


class Prioritised(Follow):
    def parse(self, response):
        yield self.item(response)
        for target in self.targets(response):
            yield response.follow(target, priority=3 * target.endswith("7"))


@pytest.mark.parametrize("order", [{}, BREADTH_FIRST], ids=["depth", "breadth"])
def test_the_order_is_scrapys(serve, crawl, any_store, order):
    site = serve(lambda v: page(prose(v.path), [f"/p/{n}" for n in range(10) if v.path == "/"]))
    options = {"spider": "stores.test_jobs.Prioritised", "CONCURRENT_REQUESTS": 1, **order}
    ours = crawl(site.url(), **options, **any_store).pages
    # The first link may leave before the rest are queued.
    later = [target for target in ours[1:] if target != "/p/0"]
    expected = [f"/p/{n}" for n in range(1, 10) if n != 7]
    assert later == ["/p/7", *(expected if order else reversed(expected))]


def test_sites_take_turns(serve, crawl, any_store):
    site = serve(tree(20))
    crawl(
        [site.url("/p/1", host) for host in ("a.test", "b.test")],
        CONCURRENT_REQUESTS=1,
        **any_store,
    )
    assert 7 <= sum(visit.host == "a.test" for visit in site.visits[:20]) <= 13


class WithLambda(Follow):
    def parse(self, response):
        yield self.item(response)
        for target in self.targets(response):
            yield Request(response.urljoin(target), lambda response: self.parse(response))


def test_a_request_that_cannot_be_stored_stays_in_memory(serve, crawl, lasting_store):
    done = crawl(serve(tree(9)).url("/p/1"), "stores.test_jobs.WithLambda", **lasting_store)
    assert (len(done.pages), done.stats["scheduler/unserializable"]) == (9, 8)


def test_requests_that_cannot_be_loaded_wait_for_a_later_run(serve, crawl, lasting_store):
    site, options = serve(tree(9)), {"arguments": FILTERED, **lasting_store}
    crawl.defaults = {"SCHEDULER_SERIALIZER": "pickle"}
    crawl(site.url("/p/1"), site_quota=1, **options)
    stuck = crawl(site.url("/p/1"), SCHEDULER_SERIALIZER="json", clean=False, **options)
    assert stuck.stats["finish_reason"] == "smartdedup_unreadable_requests"
    assert len(crawl(site.url("/p/1"), **options).pages) == 8


@pytest.mark.slow(runs=1)
def test_a_job_goes_on_in_simple_mode_with_what_was_parked(serve, crawl, lasting_store):
    views = [f"/?view={n}" for n in range(120)]
    site = serve(lambda _: page(prose("the same"), views))
    crawl.defaults = {"allowance": 0}
    first = crawl(site.url(), **lasting_store)
    assert first.stats["smartdedup/parked"] > 30
    assert sorted(first.pages + crawl(site.url(), mode="simple", **lasting_store).pages) == sorted(
        ["/", *views]
    )
    assert not crawl(site.url(), **lasting_store).pages


def test_another_mode_is_refused(serve, crawl, lasting_store):
    site = serve(tree(1))
    crawl(site.url("/p/1"), **lasting_store)
    refused = crawl(site.url("/p/1"), mode="smart", clean=False, **lasting_store)
    assert "begun with SMART_DEDUP_MODE giving 'adaptive'" in refused.log.splitlines()[-1]
    assert len(site.visits) == 1


def test_a_stock_job_is_refused(serve, crawl, tmp_path):
    site = serve(tree(200))
    crawl(
        site.url("/p/1"),
        JOBDIR=str(tmp_path / "job"),
        CLOSESPIDER_PAGECOUNT=5,
        clean=False,
        **STOCK,
    )
    refused = crawl(site.url("/p/1"), JOBDIR=str(tmp_path / "job"), clean=False)
    assert "name a new JOBDIR" in refused.log.splitlines()[-1]


def newer(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda file: file.write_bytes(b"junk" * 999), "not a database"),
        (lambda file: file.write_bytes(file.read_bytes()[:9000]), "malformed"),
        (newer, "upgrade"),
    ],
    ids=["junk", "cut short", "newer"],
)
def test_a_file_that_cannot_be_used_is_left_as_it_was(serve, crawl, tmp_path, harm, words):
    site, file = serve(tree(3)), tmp_path / "job" / "smartdedup.sqlite"
    crawl(site.url("/p/1"), JOBDIR=str(file.parent))
    harm(file)
    before = file.read_bytes()
    assert (
        words in crawl(site.url("/p/1"), JOBDIR=str(file.parent), clean=False).log.splitlines()[-1]
    )
    assert file.read_bytes() == before


class OnASmallDisk(Follow):
    async def start(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))
        yield Request(self.start_urls[0])


@pytest.mark.engine
def test_a_full_disk_stops_the_crawl_and_loses_nothing(serve, crawl, tmp_path):
    site, job = serve(tree(200)), {"JOBDIR": str(tmp_path / "job")}
    stopped = crawl(site.url("/p/1"), "stores.test_jobs.OnASmallDisk", clean=False, **job)
    assert stopped.stats["finish_reason"] == "smartdedup_store_failed"
    assert "The file is left as it was" in stopped.log
    assert len({*stopped.pages, *crawl(site.url("/p/1"), arguments=FILTERED, **job).pages}) == 200


def test_a_folder_serves_one_crawl_at_a_time(serve, crawl, tmp_path):
    site, job = serve(tree(500, pause=0.2)), {"JOBDIR": str(tmp_path / "job")}
    crawl.start(site.url("/p/1"), **job)
    wait_for(lambda: site.visits)
    assert "in use by a running crawl" in crawl(site.url("/p/1"), clean=False, **job).log
    assert "in use" in command("reset", job["JOBDIR"], status=2).err


def test_a_job_file_that_was_emptied_is_not_begun_anew(serve, crawl, tmp_path):
    site = serve(tree(3))
    crawl(site.url("/p/1"), JOBDIR=str(tmp_path / "job"))
    (tmp_path / "job" / "smartdedup.sqlite").write_bytes(b"")
    again = crawl(site.url("/p/1"), JOBDIR=str(tmp_path / "job"), clean=False)
    assert "missing or empty" in again.log
    assert len(site.visits) == 3
