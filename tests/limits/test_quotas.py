import time
from collections import Counter

import pytest
from support.sites import Reply, page, prose, redirect, tree

from scrapy_smartdedup._urls.hosts import registrable_domain


def messy(visit):
    """Duplicates, traps, redirects, and a first try that fails."""
    if visit.path.startswith("/go/"):
        return redirect(f"/p/{visit.number}")
    n = visit.number
    links = ["/p/1", "/a/a/a/a/a/1", f"/go/{2 * n}", f"/p/{2 * n + 1}", f"/p/{n}?utm_id=1"]
    return page(prose(n), links)


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"SCHEDULER": "scrapy.core.scheduler.Scheduler"},
        {"ADDONS": {}, "SPIDER_MIDDLEWARES": {"scrapy_smartdedup.QuotaMiddleware": 30}},
    ],
    ids=["add-on", "another scheduler", "alone"],
)
@pytest.mark.engine
def test_fifty_means_fifty(serve, crawl, parts):
    def app(visit):
        return (
            Reply("", 500)
            if visit.number % 4 == 1 and site.hits[visit.target] == 1
            else messy(visit)
        )

    site = serve(app)
    done = crawl(site.url("/p/1"), site_quota=50, **parts)
    assert done.stats["retry/count"] > 0
    assert len(site.visits) - done.stats["retry/count"] == 50
    assert [alert["cause"] for alert in done.alerts].count("quota") == 1


def test_a_full_site_does_not_stop_the_others(serve, crawl, any_store):
    site = serve(tree(40))
    hosts = ["a.test", "www.a.test", "b.test", "c.test"]
    quotas = {"a.test": 10, "c.test": None, "*": 5}
    crawl([site.url("/p/1", host) for host in hosts], site_quota=quotas, mode="simple", **any_store)
    assert Counter(visit.host for visit in site.visits) == dict(
        zip(hosts, [10, 10, 5, 40], strict=True)
    )


def test_endless_subdomains_end_with_a_quota_by_domain(serve, crawl):
    site = serve(lambda v: page(prose(v.host), [site.url("/", f"s{len(site.visits)}.shop.co.uk")]))
    crawl(site.url("/", "shop.co.uk"), site="domain", site_quota=20)
    assert len(site.visits) == 20


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("a.b.example.co.uk", "example.co.uk"),
        ("x.y.test", "y.test"),
        ("10.0.0.1", "10.0.0.1"),
        ("localhost", "localhost"),
    ],
)
def test_registrable_domains(host, domain):
    assert registrable_domain(host) == domain


def test_what_was_over_is_fetched_when_the_quota_is_raised(serve, crawl, lasting_store):
    site = serve(tree(40))
    options = {"arguments": {"filtered_start": True}, **lasting_store}
    assert len(crawl(site.url("/p/1"), site_quota=15, **options).pages) == 15
    assert len(crawl(site.url("/p/1"), site_quota=100, **options).pages) == 25


@pytest.mark.slow(runs=2)
def test_what_is_over_waits_for_the_next_period(serve, crawl, any_store):
    moments = []
    site = serve(lambda visit: moments.append(time.time()) or tree(14)(visit))
    assert len(crawl(site.url("/p/1"), period_quota="5/1s", **any_store).pages) == 14
    assert int(moments[-1]) - int(moments[0]) >= 2


def test_or_for_the_next_run(serve, crawl, lasting_store):
    site = serve(tree(14))
    options = {"arguments": {"filtered_start": True}, **lasting_store}
    for pages in (5, 0):
        done = crawl(site.url("/p/1"), period_quota="5/5000w", clean=False, **options)
        assert (len(done.pages), done.stats["finish_reason"]) == (pages, "smartdedup_period_quota")
    assert len(crawl(site.url("/p/1"), **options).pages) == 9
