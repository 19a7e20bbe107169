import datetime
from urllib.parse import quote

import pytest
from support.cases import rows
from support.crawls import BREADTH_FIRST
from support.simulation import simulate
from support.sites import page, prose, ticking

from scrapy_smartdedup import UrlFilter

MODES = pytest.mark.parametrize("mode", ["simple", "adaptive"])
MONTHS = (
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember".split()
)


@pytest.mark.parametrize(("verdict", "url", "why"), rows("traps.tsv"))
def test_cases(verdict, url, why):
    assert UrlFilter("simple").keep(url) == (verdict == "real"), why


def test_length_and_depth():
    urls = UrlFilter("simple", trap_limits={"depth": 3})
    assert urls.decide("http://a.test/" + "x" * 3000).rule == "url_length"
    assert urls.decide("http://a.test/a/b/c/d").rule == "depth"
    assert urls.keep("http://a.test/a/b/c/")


def test_traps_are_never_downloaded_and_call_no_errback(serve, crawl):
    cases = {url.removeprefix("http://a.example"): verdict for verdict, url, _ in rows("traps.tsv")}
    site = serve(lambda visit: page(prose(visit.target), cases if visit.path == "/" else []))
    done = crawl(site.url(), "WithErrback", mode="simple")
    assert set(site.hits) == {"/", *(url for url, verdict in cases.items() if verdict == "real")}
    assert not any("failed" in item for item in done.items)
    assert done.stats["smartdedup/drop/repeated_segments"] == 4


def test_deny_beats_allow_and_allow_beats_a_trap(serve, crawl, tmp_path):
    (tmp_path / "deny").write_bytes("# ours\r\n/listed\r\n".encode("utf-16"))
    site = serve(lambda visit: page(prose(visit.path), ["/a/a/a/a/a/x", "/a/secret", "/listed"]))
    crawl(site.url(), allow=["/a/"], deny=["secret"], deny_file=str(tmp_path / "deny"))
    assert set(site.hits) == {"/", "/a/a/a/a/a/x"}


def calendar(spell, events=()):
    def app(visit):
        if visit.path.startswith("/event"):
            return page(prose(visit.path))
        numbers = [*visit.path.split("/")[2:], *visit.query.values()]
        at = int(numbers[0]) * 12 + int(numbers[1]) - 1
        grid = "".join(f"<td>{day}</td>" for day in range(1, 29 + at % 4))
        links = [(spell.format(n // 12, n % 12 + 1), MONTHS[n % 12]) for n in (at - 1, at + 1)]
        links += [f"/event/{at}"] * (at - 2025 * 12 in events)
        return page(f"<h2>{MONTHS[at % 12]} {at // 12}</h2><table><tr>{grid}</tr></table>", links)

    return ticking(app)


@MODES
@pytest.mark.parametrize("spell", ["/cal/{}/{:02}", "/cal?year={}&month={}"])
@pytest.mark.slow(runs=1)
def test_an_endless_calendar_ends_but_a_gap_is_crossed(serve, crawl, mode, spell):
    site = serve(calendar(spell, events=[0, 25, -25]))
    done = crawl(site.url(spell.format(2025, 1)), mode=mode, allowance=0)
    assert sum(target.startswith("/event") for target in done.pages) == 3
    assert len(site.visits) <= (450 if mode == "adaptive" else 200)


@MODES
@pytest.mark.slow(runs=0)
def test_an_archive_that_keeps_saying_something_is_followed_to_its_end(serve, crawl, mode):
    first = datetime.date(1851, 9, 18)

    def app(visit):
        day = datetime.date.fromisoformat(visit.path[1:])
        after = day + datetime.timedelta(1)
        return page(prose(day, 1), [f"/{after}"] if (after - first).days < 400 else [])

    assert len(crawl(serve(app).url(f"/{first}"), mode=mode).pages) == 400


def test_months_of_bare_links_are_followed_while_their_days_have_text(serve, crawl):
    def app(visit):
        year, month, *day = map(int, visit.path.split("/")[1:])
        if day:
            return page(prose(visit.path))
        after = year * 12 + month
        links = [f"/{year}/{month}/15"] + [f"/{after // 12}/{after % 12 + 1}"] * (after < 2008 * 12)
        return page("", links)

    assert len(crawl(serve(app).url("/2000/1"), mode="simple").pages) == 2 * 96


GROWING = pytest.mark.parametrize(
    ("links", "most"),
    [
        (lambda visit: [f"{visit.target}&x{len(visit.target)}=1"], 60),
        (lambda visit: [f"{visit.target}a"], 60),
        (lambda visit: [f"{visit.path}s{len(visit.path)}x/"], 60),
        (lambda visit: ["/login?next=" + quote(visit.target, safe="")], 12),
        (lambda visit: ["a/", "b/", "c/"], 450),
    ],
    ids=["parameters", "value", "path", "nested", "folders"],
)


def growing(links):
    return ticking(lambda visit: page(f"You are at {visit.target}", links(visit)))


@GROWING
def test_growing_urls_are_cut(serve, crawl, links, most):
    site = serve(growing(links))
    crawl(site.url("/start/?q=a"), mode="simple", **BREADTH_FIRST)
    assert 3 < len(site.visits) <= most


@GROWING
def test_growing_urls_end_in_adaptive_mode(links, most):
    """A URL whose last word grows, beside a counter, is ended only by its length."""
    limits = {"allowance": 0, "trap_limits": {"url_length": 400}}
    assert simulate(growing(links), start="/start/?q=a", budget=1500, **limits).ended


def test_symbolic_links_to_folders_above_end(serve, crawl):
    folders = {"top": {"same": "top", "sub": "sub"}, "sub": {"above": "top"}}

    def app(visit):
        at = "top"
        for name in visit.path.split("/")[2:-1]:
            at = folders[at][name]
        return page(prose(at), ["?sorted", *((f"{name}/", name) for name in folders[at])])

    assert len(crawl(serve(app).url("/top/"), mode="simple").pages) < 120


def test_growth_with_new_text_is_no_trap(serve, crawl):
    site = serve(lambda v: page(prose(v.target), [v.target + "a"] * (len(v.target) < 104)))
    assert len(crawl(site.url("/?q=a"), mode="simple").pages) == 100


def test_the_middleware_works_alone(serve, crawl):
    site = serve(calendar("/cal/{}/{:02}"))
    alone = {"ADDONS": {}, "DOWNLOADER_MIDDLEWARES": {"scrapy_smartdedup.TrapMiddleware": 60}}
    done = crawl(site.url("/cal/2025/01"), **alone)
    assert done.stats["smartdedup/drop/calendar"] >= 2
    assert len(site.visits) <= 200
