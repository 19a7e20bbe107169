"""`smartdedup watch` and `status --prometheus`."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.crawls import address, command, command_json
from support.sites import Reply, page, prose, tree, wait_for

from scrapy_smartdedup._reporting.progress import Trend


def metrics(where, *more):
    families = text_string_to_metric_families(command("status", where, "--prometheus", *more).out)
    samples = (sample for family in families for sample in family.samples)
    return {
        (one.name.removeprefix("smartdedup_"), one.labels.get("site")): one.value for one in samples
    }


@pytest.mark.slow(runs=1)
def test_the_figures_of_a_job(serve, crawl, lasting_store):
    def app(visit):
        if visit.host == "b.test":
            is_first = sum(one.host == "b.test" for one in site.visits) == 1
            return Reply("", 429 if is_first else 400)
        return page(prose("home"), [f"/?view={word}" for word in prose(0, 10).split()])

    site, where = serve(app), address(lasting_store)
    starts = [site.url("/", host) for host in ("a.test", "a.test.example", "b.test")]
    done = crawl(starts, ban_max=0.1, experiments=False, **lasting_store)
    look, found = command_json("watch", where), metrics(where)
    sites = {one["site"]: one for one in look["sites"]}
    for host in ("a.test", "a.test.example"):
        pages = sum(visit.host == host for visit in site.visits)
        assert [sites[host][name] for name in ("pages", "items", "parked", "queued")] == [
            *(pages, pages, 81 - pages, 0)
        ]
        assert found["site_pages_total", host] == pages
    assert [sites["b.test"][name] for name in ("failed", "pauses")] == [1, 1]
    assert found["items_total", None] == look["total"]["items"] == len(done.items)
    assert found["finished", None] == 1
    assert sum(name == "site_parked" for name, _ in metrics(where, "-n", "1")) == 1


def test_watching_two_workers_to_their_end(serve, crawl, redis):
    links = [(f"/p/{n}", prose(f"title {n}", 1)) for n in range(60)]
    site = serve(lambda v: page(prose(v.path), links if v.path == "/" else []))
    options = {"redis_url": redis.url, "rate": "8/s", "experiments": False}
    team = [crawl.start(site.url(), **options) for _ in range(2)]
    wait_for(lambda: site.visits)
    out = command("watch", redis.url, "--every", "0.5", "--json").out
    looks = [json.loads(line) for line in out.splitlines()]
    assert sum(len(one.wait().pages) for one in team) == looks[-1]["total"]["pages"] == 61
    assert (max(look["workers"] for look in looks), looks[-1]["workers"]) == (2, 0)
    assert any(look["seconds_left"] and look["total"]["speed"] for look in looks)
    kinds = [kind for look in looks for one in look["sites"] for kind in one["kinds"]]
    assert any(kind["pattern"] == "/p/#" and "/p/" in kind["example"] for kind in kinds)


def test_a_terminal_gets_a_table_and_a_pipe_gets_lines(serve, crawl, tmp_path):
    site, job = serve(tree(3)), tmp_path / "[red]job"
    crawl(site.url("/p/1"), JOBDIR=str(job), experiments=False)
    lines = command("watch", job).out.splitlines()
    assert "The job finished" in lines[0]
    assert "127.0.0.1: pages 3, items 3, queued 0" in lines[1]
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "scrapy_smartdedup", "watch", job]
    subprocess.run(words, stdout=theirs, env={**os.environ, "TERM": "xterm", "COLUMNS": "200"})
    os.close(theirs)
    drawn = b""
    with suppress(OSError):
        while piece := os.read(ours, 4096):
            drawn += piece
    os.close(ours)
    assert b"\x1b[" in drawn and b"pages/min" in drawn and b"[red]job" in drawn


def test_the_estimate_of_the_end():
    def left(*sizes):
        trend = Trend()
        for second, size in enumerate(sizes):
            trend.add(10 * second, size)
        return trend.seconds_left

    assert left(500, 400, 300, 200) == 20
    assert left(*range(0, 900, 10), *range(900, 100, -100)) == 20
    assert [left(9, 5), left(1, 2, 3, 4), left(7, 7, 7, 7)] == [None] * 3
