"""Nothing is fetched in the user's name that the spider has not asked for."""

import pytest
from adaptive import small_sites
from scrapy import Request, Spider, signals
from support.sites import Reply, page, prose, tree

CREDENTIALS = {"Cookie", "Authorization", "X-Api-Key", "Referer"}
SIGNED_IN = {"DEFAULT_REQUEST_HEADERS": {"X-Api-Key": "k", "Authorization": "Bearer t"}}


class Member(Spider):
    name = "member"

    async def start(self):
        self.crawler.signals.connect(self.received, signals.response_received)
        yield Request(self.start_urls[0], cookies={"session": "s"})

    def received(self):
        self.crawler.stats.inc_value("heard")

    def parse(self, response):
        yield {"url": response.url}
        for href in response.css("a::attr(href)").getall():
            if not (self.settings.getbool("IS_CAREFUL") and ("logout" in href or "delete" in href)):
                yield response.follow(href)


def club(listed, *, is_private=False):
    def app(visit):
        if is_private and "Cookie" not in visit.headers:
            return None
        if visit.path == "/":
            return page(prose("home"), ["/logout", *(f"/note/{n}" for n in listed)])
        if visit.path.startswith("/note/"):
            return (
                page(prose(visit.path), [f"/delete/{visit.number}"])
                if visit.number in listed
                else None
            )
        return page(prose(visit.path))

    return app


@pytest.mark.parametrize("is_private", [False, True])
def test_a_round_leaves_linked_urls_alone_and_checks_the_rest_as_nobody(
    serve, crawl, tmp_path, is_private
):
    listed = [1, 2, 3, 4, 5, 6]
    site = serve(club(listed, is_private=is_private))
    settings = {"JOBDIR": str(tmp_path / "job"), "recrawl": True, **SIGNED_IN}
    crawl(site.url(), f"{__name__}.Member", **settings)
    site.visits.clear()
    listed.remove(2)
    done = crawl(site.url(), f"{__name__}.Member", IS_CAREFUL=True, **settings)
    assert not {"/logout", *(f"/delete/{n}" for n in listed)} & set(site.hits)
    asked = {"/", *(f"/note/{n}" for n in listed)}
    assert not any(CREDENTIALS & set(one.headers) for one in site.visits if one.path not in asked)
    # A site that hides all of its pages from strangers has not said that this one is gone.
    assert ("/note/2" in site.hits) != is_private
    assert done.stats.get("smartdedup/recrawl/gone", 0) == (0 if is_private else 1)
    assert "no longer linked" in done.log


@pytest.mark.engine
def test_made_up_addresses_carry_no_credentials_and_fire_no_signal(serve, crawl):
    linked, maze = {"/"}, small_sites.a_generated_maze().app

    def app(visit):
        body = maze(visit) or ""
        linked.update(part.partition('"')[0] for part in body.split('href="')[1:])
        return Reply(body, headers={"Set-Cookie": "more=1"})

    site = serve(app)
    done = crawl(site.url(), f"{__name__}.Member", allowance=0, **SIGNED_IN)
    made_up = [one for one in site.visits if one.target not in linked]
    assert made_up
    assert not any(CREDENTIALS & set(one.headers) for one in made_up)
    assert done.stats["heard"] == len(done.pages) < len(site.visits)


def test_the_cache_does_not_answer_a_request_that_is_sent_again(serve, crawl, tmp_path):
    pages = tree(3)
    site = serve(
        lambda v: Reply("", 429) if site.hits[v.target] == 1 and v.number == 2 else pages(v)
    )
    done = crawl(site.url("/p/1"), HTTPCACHE_ENABLED=True, HTTPCACHE_DIR=str(tmp_path / "cache"))
    assert "/p/2" in done.pages
