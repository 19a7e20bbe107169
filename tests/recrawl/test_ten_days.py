"""A site changes at random for ten days, and things go wrong. The table must follow the site.

`SEEDS=40 scripts/test tests/recrawl/test_ten_days.py` tries more combinations.
"""

import os
import random
import time
from urllib.parse import urlsplit

import pytest
from support.crawls import STOCK
from support.shop import Shop
from support.sites import Reply, page, redirect, wait_for

from .test_daily import Daily

STORES = ("folder", "redis", "two workers")
TROUBLES = ("kill", "outage", "notice", "pipeline", "quota")


def rows(items, *names):
    return sorted((urlsplit(one["url"]).path, *(one[name] for name in names)) for one in items)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", len(STORES)))))
@pytest.mark.slow(runs=1, first="2")
def test_the_table_equals_a_fresh_crawl(serve, crawl, request, tmp_path, seed):
    pick, store = random.Random(seed), STORES[seed % len(STORES)]
    removal, etags = (
        pick.choice(["404", "page", "redirect"]),
        pick.choice([True, False, "constant"]),
    )
    shop = Shop(26, etags=etags, removal=removal, seed=seed)
    has_redirects, spider = pick.random() < 0.4, pick.choice(["Products", "ByRules"])
    settings = {"RETRY_TIMES": 0, "ITEM_PIPELINES": {"recrawl.test_items.Failing": 1}}
    for more in (
        {"rate": "200/1s"},
        {"site_quota": 500},
        {"HTTPCACHE_ENABLED": True},
        {"item_key": "url"},
    ):
        settings |= more if pick.random() < 0.5 else {}
    settings["HTTPCACHE_DIR"] = str(tmp_path / "cache")
    where = {"JOBDIR": str(tmp_path / "job")}
    if store != "folder":
        where = {"SMART_DEDUP_REDIS_URL": request.getfixturevalue("redis").url, "lease": 1}

    def healthy(visit):
        is_moved = has_redirects and visit.number and not visit.path.endswith("/")
        return redirect(visit.path + "/") if is_moved else shop(visit)

    daily = Daily(crawl, serve(healthy), where, spider, **settings)

    def run(**more):
        team = [daily.start(**more) for _ in range(1 + (store == "two workers"))]
        return [one.wait(clean=False) for one in team]

    def fresh():
        items = crawl(daily.site.url(), f"recrawl.test_daily.{spider}", **STOCK).items
        return [one for one in items if one["price"]]  # a soft 404 is no product

    for day in range(10):
        trouble = pick.choice(TROUBLES) if day and pick.random() < 0.4 else None
        if day:
            shop.night(*(pick.random() * 0.12 for _ in range(4)))
        if trouble in ("outage", "notice"):
            answer = Reply("", 500) if trouble == "outage" else page("Back soon")
            part = pick.choice(["/", "/list", "/product"])
            daily.site.app = lambda v, a=answer, p=part: a if v.path.startswith(p) else healthy(v)
        elif trouble == "kill":
            daily.site.visits.clear()
            daily.site.app, doomed = lambda v: time.sleep(0.02) or healthy(v), daily.start()
            wait_for(lambda least=pick.randrange(1, 9): len(daily.site.visits) >= least)  # noqa: B008
            doomed.kill()
        run(**{"pipeline": {"IS_DOWN": True}, "quota": {"site_quota": 5}}.get(trouble, {}))
        daily.site.app = healthy
        if trouble in (None, "kill"):
            assert rows(daily.table(), "price") == rows(fresh(), "price"), (day, settings)
    run(full_round=True)
    assert rows(daily.table(), "price", "text") == rows(fresh(), "price", "text")
