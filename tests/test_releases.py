"""What a release stored opens, whole, in every later one.

Each folder of `tests/releases` holds a crawl that was stopped half way, as a job folder and as a
Redis dump, with the pages it had fetched. `WRITE_RELEASE=1.2 pytest tests/test_releases.py` adds
one. They are never rewritten.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.crawls import address, command, command_json
from support.sites import page, prose

RELEASES = Path(__file__).parent / "releases"
KINDS = {"adaptive": {}, "smart": {"mode": "smart", "seen": "bloom", "bloom_capacity": 100}}
NAMES = prose("names", 3).replace(".", "").split()
ORIGIN = "http://site.test"


def wiki(visit):
    links = [f"/wiki/{name}" for name in NAMES] if visit.path == "/" else [f"{visit.path}?do=edit"]
    return page(prose(visit.path), links)


def options(site, kind, store):
    """The stored URLs name no port, so the site is reached as a proxy."""
    via = {"DOWNLOADER_MIDDLEWARES": {"test_releases.Via": 1}, "VIA": site.url()}
    return {
        "arguments": {"filtered_start": True},
        "redis_prefix": kind,
        **KINDS[kind],
        **via,
        **store,
    }


class Via:
    @classmethod
    def from_crawler(cls, crawler):
        made = cls()
        made.proxy = crawler.settings["VIA"]
        return made

    def process_request(self, request, spider=None):
        request.meta["proxy"] = self.proxy


def pytest_generate_tests(metafunc):
    if "release" in metafunc.fixturenames:
        written = {folder.name for folder in RELEASES.glob("*")}
        metafunc.parametrize(
            "release", sorted(written | {*os.environ.get("WRITE_RELEASE", "").split()})
        )


def write(folder, site, crawl, redis_servers):
    server, fetched = redis_servers.start(), {}
    for kind in KINDS:
        for name, store in (
            ("folder", {"JOBDIR": str(folder / kind)}),
            ("redis", {"redis_url": server.url}),
        ):
            logged = (
                {"log": str(folder / "log.jsonl")} if (kind, name) == ("adaptive", "folder") else {}
            )
            done = crawl(ORIGIN + "/", site_quota=12, **options(site, kind, store), **logged)
            fetched[f"{kind} {name}"] = done.pages
        for leftover in ("smartdedup.lock", "spider.state"):
            (folder / kind / leftover).unlink(missing_ok=True)
    server.client.save()
    shutil.copy(server.folder / "dump.rdb", folder)
    (folder / "fetched.json").write_text(json.dumps(fetched, indent=1))
    (folder / "rules").write_text("smartdedup-rules 1\nsite site.test\npark /**?do=edit&**\n")


@pytest.mark.engine
@pytest.mark.parametrize("where", ["folder", "redis"])
def test_a_stored_crawl_goes_on(serve, crawl, request, tmp_path, release, where):
    site, folder = serve(wiki), RELEASES / release
    if not folder.exists():
        write(folder, site, crawl, request.getfixturevalue("redis_servers"))
    for kind in KINDS:
        store = {"JOBDIR": str(shutil.copytree(folder / kind, tmp_path / kind))}
        if where == "redis":
            dump = (folder / "dump.rdb").read_bytes()
            store = {
                "SMART_DEDUP_REDIS_URL": request.getfixturevalue("redis_servers")
                .start(dump=dump)
                .url
            }
        before = json.loads((folder / "fetched.json").read_text())[f"{kind} {where}"]
        assert command_json("status", address(store), "--job", kind)["kept"] == len(before) == 12
        after = crawl(ORIGIN + "/", rules=str(folder / "rules"), **options(site, kind, store)).pages
        assert not set(before) & set(after)
        assert {*before, *after} >= {f"/wiki/{name}" for name in NAMES}
    assert "fetched" in command("why", ORIGIN + "/", folder / "log.jsonl").out
