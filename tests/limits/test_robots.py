"""`Crawl-delay` and `Clean-param` in robots.txt."""

from itertools import pairwise

import pytest
from support.sites import Reply, page, prose, tree

from scrapy_smartdedup._limits.robots import clean_params, crawl_delay, text_of


def with_robots(text, app):
    plain = {"Content-Type": "text/plain"}
    return lambda visit: Reply(text, headers=plain) if visit.path == "/robots.txt" else app(visit)


def gaps(site):
    times = [visit.at for visit in site.visits if visit.path != "/robots.txt"]
    return [later - earlier for earlier, later in pairwise(times)]


@pytest.mark.parametrize(
    ("body", "seconds", "names"),
    [
        (b"User-agent: *\nCrawl-delay: 2.5\nClean-param: a&b /x/", 2.5, {"a", "b"}),
        (
            b"\xef\xbb\xbfuser-agent: *\rcrawl-delay:3\rCLEAN-PARAM:a#b\rClean-param: c",
            3,
            {"a", "c"},
        ),
        (b"User-agent: bot\nCrawl-delay: 9\n\nUser-agent: *\nCrawl-delay: 1", 9, set()),
        (b"User-agent: other\nCrawl-delay: 9\n# Clean-param: a\nClean-param: /x/", None, set()),
        *[(b"User-agent: *\nCrawl-delay: " + bad, None, set()) for bad in (b"-1", b"inf", b"\xff")],
    ],
)
def test_what_is_read(body, seconds, names):
    assert (crawl_delay(text_of(body), "bot/1.0"), clean_params(text_of(body))) == (seconds, names)


def test_the_delay_holds_over_all_workers(serve, crawl, redis):
    site = serve(with_robots("User-agent: *\nCrawl-delay: 0.3", tree(12)))
    options = {"redis_url": redis.url, "crawl_delay": True, "burst": 9, "ROBOTSTXT_OBEY": True}
    options["redis_prefix"] = "one job"
    team = [crawl.start(site.url(f"/p/{n}"), rate="100/s", **options) for n in (2, 3)]
    assert sum(len(one.wait().pages) for one in team) == 12
    assert sum(gaps(site)) > 11 * 0.3 - 0.25


def test_the_request_that_waited_for_robots_txt_takes_a_turn(serve, crawl):
    site = serve(with_robots("User-agent: *\nCrawl-delay: 1", tree(2)))
    done = crawl(site.url("/p/1"), crawl_delay=True, site_quota=2, ROBOTSTXT_OBEY=True)
    assert done.pages == ["/p/1", "/p/2"]
    assert gaps(site)[0] > 0.6


def test_the_delay_is_obeyed_only_when_asked(serve, crawl):
    site = serve(with_robots("User-agent: *\nCrawl-delay: 1000", tree(3)))
    assert len(crawl(site.url("/p/1"), ROBOTSTXT_OBEY=True).pages) == 3
    assert "needs ROBOTSTXT_OBEY" in crawl(site.url("/p/1"), crawl_delay=True, clean=False).log


def chain(visit):
    """Each page is linked from the page before and the page after, with a different `ref`."""
    if (n := visit.number) not in range(1, 41):
        return None
    links = [(f"/p/{n + 1}?ref=list", prose(n + 1, 1))] * (n < 40)
    return page(prose(n, 8), [*links, (f"/p/{max(n - 1, 1)}?ref=back", prose(f"back {n}", 1))])


def test_a_true_hint_saves_requests(serve, crawl):
    sites = [serve(with_robots(text, chain)) for text in ("", "Clean-param: ref /p/")]
    for site in sites:
        done = crawl(site.url("/p/1"), ROBOTSTXT_OBEY=True, experiments=True)
        assert {target.partition("?")[0] for target in done.pages} == {
            f"/p/{n}" for n in range(1, 41)
        }
    assert len(sites[1].visits) < len(sites[0].visits)


@pytest.mark.parametrize("hint", ["Clean-param: ref", "Clean-param: ref /p/"])
def test_a_hint_loses_no_page_for_which_it_is_false(serve, crawl, hint):
    notes = [f"/note?ref={n}" for n in range(20)]

    def app(visit):
        if visit.target in notes:
            return page(prose(visit.target, 8))
        return page(prose("end", 8), notes) if visit.number == 40 else chain(visit)

    site = serve(with_robots(hint, app))
    assert set(notes) <= set(crawl(site.url("/p/1"), ROBOTSTXT_OBEY=True, experiments=True).pages)
