"""The short cut for duplicates changes nothing that a project can see."""

import pytest
from scrapy import Request, signals
from support.sites import page, prose
from support.spiders import Follow

COUNTS = ("dupefilter/filtered", "smartdedup/drop/duplicate", "request_depth_max")


def chain(visit):
    return page(prose(visit.number), [f"/p/{n}" for n in range(1, min(visit.number + 2, 7))])


class Counting(Follow):
    async def start(self):
        self.crawler.signals.connect(self.dropped, signals.request_dropped)
        yield Request(self.start_urls[0])

    def dropped(self):
        self.crawler.stats.inc_value("heard")


class Renaming:
    """Makes a new request of one that would be a duplicate."""

    async def process_spider_output_async(self, response, result, spider=None):
        async for one in result:
            is_renamed = response.url.endswith("/6") and getattr(one, "url", "").endswith("/1")
            yield one.replace(url=one.url + "?again=1") if is_renamed else one

    def process_spider_output(self, response, result, spider=None):
        return result


@pytest.mark.engine
def test_the_counts_are_the_same_and_a_receiver_hears_of_every_duplicate(serve, crawl):
    start = serve(chain).url("/p/1")
    quick, heard = crawl(start), crawl(start, "components.test_duplicate_middleware.Counting")
    assert "DuplicateMiddleware" in quick.log
    assert [quick.stats[name] for name in COUNTS] == [heard.stats[name] for name in COUNTS]
    assert heard.stats["heard"] == heard.stats["dupefilter/filtered"] == 21


def test_a_projects_middleware_sees_every_link(serve, crawl):
    theirs = {"components.test_duplicate_middleware.Renaming": 500}
    assert "/p/1?again=1" in crawl(serve(chain).url("/p/1"), SPIDER_MIDDLEWARES=theirs).pages
