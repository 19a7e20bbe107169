"""Each is cut short at a stated limit, counted, and named in the summary, under a cap on memory."""

import resource
import secrets

import pytest
from support.sites import Reply, page, prose
from support.spiders import Follow


class Capped(Follow):
    """It reads only the home page, so all work on the others is ours."""

    async def start(self):
        resource.setrlimit(resource.RLIMIT_DATA, (1_200_000_000, 1_200_000_000))
        async for request in super().start():
            yield request

    def parse(self, response):
        yield {"url": response.url}
        if response.url.endswith("/"):
            yield from response.follow_all(css="a")


HOSTILE = {
    "100 MB": (lambda: page("word " * 20_000_000), "unread/too_large", "too large to read"),
    "nested": (lambda: page("<div>" * 100_000 + "deep"), "unread/too_deep", "nested too deep"),
    "links": (
        lambda: page("", [f"/{n}" for n in range(50_000)]),
        "unread/cut_short",
        "more text or links",
    ),
    "numbers": (lambda: page("1, " * 1_000_000), "unread/cut_short", "more text or links"),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_page(serve, crawl, kind):
    make, stat, words = HOSTILE[kind]
    site = serve(lambda visit: page("", ["/bad"]) if visit.path == "/" else make())
    done = crawl(site.url(), "components.test_hostile_sites.Capped")
    assert "/bad" in done.pages
    assert done.stats[f"smartdedup/{stat}"] == 1
    assert words in done.log


def test_a_million_digits(serve, crawl):
    assert crawl(serve(lambda _: page("3." + "1415926535" * 100_000)).url()).pages


@pytest.mark.parametrize("charset", ["utf-8", "utf-16", "ascii", "no-such-thing"])
def test_a_wrong_charset_loses_no_page(serve, crawl, charset):
    def app(visit):
        if visit.path == "/":
            return page("", [f"/{n}" for n in range(60)])
        text = "".join(chr(0x4E00 + 41 * visit.number + n) for n in range(40))
        return Reply(
            page(text).encode("gbk"), headers={"Content-Type": f"text/html; charset={charset}"}
        )

    assert len(crawl(serve(app).url(), "components.test_hostile_sites.Capped").pages) == 61


def test_ten_thousand_parameters(serve, crawl):
    site = serve(lambda _: page("", ["/x?" + "&".join(f"p{n}=1" for n in range(10_000))]))
    done = crawl(
        site.url(),
        SPIDER_MIDDLEWARES={"scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None},
    )
    assert "1 url_length" in done.log


def maze(visit):
    return page(prose(secrets.token_hex()), [f"/{secrets.token_hex(4)}" for _ in range(2)])


def test_a_quota_ends_a_maze_and_without_one_there_is_an_alert(serve, crawl):
    site = serve(maze)
    done = crawl(site.url(), site_quota=40)
    assert len(site.visits) == len(done.pages) + done.stats["smartdedup/keep/experiment"] == 40
    endless = crawl(serve(maze).url(), alert_hourly=50, CLOSESPIDER_PAGECOUNT=80, clean=False)
    assert "SMART_DEDUP_SITE_QUOTA" in endless.alerts[0]["message"]


def test_endless_subdomains(serve, crawl):
    site = serve(
        lambda _: page("", [site.url("/", f"{secrets.token_hex(4)}.a.test") for _ in "12"])
    )
    done = crawl(site.url("/", "a.test"), trap_limits={"subdomains": 30})
    assert len(done.pages) == 31
    assert "32 subdomains" in done.log
    assert [(alert["cause"], alert["site"]) for alert in done.alerts] == [("trap", "a.test")]
