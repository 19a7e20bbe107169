"""What a release stored opens, whole, in every later one.

Each folder of `tests/releases` is named after its format. It holds jobs as folders and in a Redis
dump, with the pages they had fetched. To add one, run this file with `WRITE_RELEASE=3.0`. They are
never rewritten.
"""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from support.crawls import address, command, command_json
from support.sites import Reply, page, prose

from scrapy_smartdedup._stores.description import FORMAT
from scrapy_smartdedup._stores.opening import look_in

RELEASES = Path(__file__).parents[1] / "releases"
JOBS = {
    "adaptive": {},
    "smart": {"mode": "smart", "seen": "bloom", "bloom_capacity": 100},
    "parked": {"RETRY_ENABLED": False, "allowance": 0},
    "rounds": {"recrawl": True, "round_gap": 0},
}
NAMES = prose("names", 3).replace(".", "").split()
VIEWS = [f"/?view={n}" for n in range(80)]
ORIGIN = "http://site.test"


def wiki(visit):
    links = [f"/wiki/{name}" for name in NAMES] if visit.path == "/" else [f"{visit.path}?do=edit"]
    return page(prose(visit.path), links)


def views(*, is_broken):
    def app(visit):
        if visit.path == "/report":
            return Reply("", 400) if is_broken else page(prose("report"))
        return page(prose("the same"), ["/report", *VIEWS])

    return app


def shop(day):
    """On each day, one more product costs more."""
    prices = {f"/item/{name}": 10 + (n < day) for n, name in enumerate(NAMES)}

    def app(visit):
        if visit.path == "/":
            return page(
                "", [(path, f"{path[6:]} at {price} EUR") for path, price in prices.items()]
            )
        price = prices.get(visit.path)
        return price and page(f"{prose(visit.path)} It costs {price} EUR.")

    return app


def run(crawl, site, job, store, **more):
    """The stored URLs name no port, so the site is reached as a proxy."""
    via = {"DOWNLOADER_MIDDLEWARES": {"stores.test_releases.Via": 1}, "VIA": site.url()}
    return crawl(ORIGIN + "/", redis_prefix=job, **JOBS[job], **via, **store, **more).pages


class Via:
    @classmethod
    def from_crawler(cls, crawler):
        made = cls()
        made.proxy = crawler.settings["VIA"]
        return made

    def process_request(self, request, spider=None):
        request.meta["proxy"] = self.proxy


def releases(since):
    names = {one.name for one in RELEASES.glob("*")} | {
        *os.environ.get("WRITE_RELEASE", "").split()
    }
    return pytest.mark.parametrize("release", sorted(one for one in names if float(one) >= since))


def write(folder, serve, crawl, redis_servers):
    server, fetched = redis_servers.start(), {}
    sites = {"parked": [views(is_broken=True)], "rounds": [shop(0), shop(1)]}
    for job in JOBS:
        stores = {"folder": {"JOBDIR": str(folder / job)}, "redis": {"redis_url": server.url}}
        for where, store in stores.items():
            more = {} if job in sites else {"site_quota": 12}
            if (job, where) == ("adaptive", "folder"):
                more["log"] = str(folder / "log.jsonl")
            for app in sites.get(job, [wiki]):
                fetched[f"{job} {where}"] = run(crawl, serve(app), job, store, **more)
        for leftover in ("smartdedup.lock", "spider.state"):
            (folder / job / leftover).unlink(missing_ok=True)
    runs = folder / "log.jsonl.runs"  # it names the job by its whole path
    runs.write_text(runs.read_text().replace(f"{folder}/", ""))
    for receipt in server.client.keys("*:receipt:*"):
        server.client.delete(receipt)
    server.client.save()
    shutil.copy(server.folder / "dump.rdb", folder)
    (folder / "fetched.json").write_text(json.dumps(fetched, indent=1))
    (folder / "rules").write_text("smartdedup-rules 1\nsite site.test\npark /**?do=edit&**\n")


@pytest.fixture(params=["folder", "redis"])
def stored(request, release, serve, crawl, tmp_path):
    """Gives the settings for a copy of a job, and the pages that its last run had fetched."""
    folder = RELEASES / release
    if not folder.exists():
        write(folder, serve, crawl, request.getfixturevalue("redis_servers"))

    def copy(job):
        if request.param == "redis":
            servers = request.getfixturevalue("redis_servers")
            store = {
                "SMART_DEDUP_REDIS_URL": servers.start(dump=(folder / "dump.rdb").read_bytes()).url
            }
        else:
            store = {"JOBDIR": str(shutil.copytree(folder / job, tmp_path / job))}
        return store, json.loads((folder / "fetched.json").read_text())[f"{job} {request.param}"]

    return copy


def stored_format(store, job):
    with closing(look_in(address(store), job)) as opened:
        return opened.shape["format"]


@pytest.mark.engine
@releases(since=1)
def test_a_stored_crawl_goes_on(serve, crawl, stored, release):
    site, folder = serve(wiki), RELEASES / release
    for job in ("adaptive", "smart"):
        store, before = stored(job)
        assert command_json("status", address(store), "--job", job)["kept"] == len(before) == 12
        assert stored_format(store, job) == int(float(release))
        after = run(crawl, site, job, store, rules=str(folder / "rules"))
        assert stored_format(store, job) == FORMAT
        assert not set(before) & set(after)
        assert {*before, *after} >= {f"/wiki/{name}" for name in NAMES}
    assert "fetched" in command("why", ORIGIN + "/", folder / "log.jsonl").out


@releases(since=2)
def test_parked_and_failed_requests_come_back(serve, crawl, stored):
    site, (store, before) = serve(views(is_broken=False)), stored("parked")
    status = command_json("status", address(store), "--job", "parked")
    assert (status["failed"], status["parked"]) == (1, 1 + len(VIEWS) - len(before))
    assert status["parked"] > 20
    command("retry", address(store), "--job", "parked")
    retried = run(crawl, site, "parked", store)
    rest = run(crawl, site, "parked", store, mode="simple")
    assert "/report" in retried
    assert sorted(before + retried + rest) == sorted(["/", "/report", *VIEWS])


@releases(since=2)
def test_the_next_round_knows_the_last(serve, crawl, stored, release):
    store, _ = stored("rounds")

    def changes():
        lines = command("changes", address(store), "--job", "rounds", "--json").out.splitlines()
        return [(line["url"], line["change"]) for line in map(json.loads, lines)]

    assert (f"{ORIGIN}/item/{NAMES[0]}", "changed") in changes()
    pages = run(crawl, serve(shop(2)), "rounds", store)
    # Format 2 kept no items, so each page is fetched once to learn them.
    assert len(pages) == 1 + len(NAMES) if release == "2.0" else len(pages) <= 2
    assert [one for one in changes() if "/item/" in one[0]] == [
        (f"{ORIGIN}/item/{NAMES[1]}", "changed")
    ]
