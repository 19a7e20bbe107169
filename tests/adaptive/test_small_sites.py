"""Every item of each small site arrives, within twice its real pages plus 100 requests."""

import pytest
from support.crawls import BREADTH_FIRST

from adaptive import small_sites
from adaptive.driver import whole_pages
from adaptive.simulation import simulate


@pytest.mark.parametrize("depth_first", [False, True], ids=["breadth", "depth"])
@pytest.mark.parametrize("make", small_sites.SITES)
def test_with_the_learner_alone(make, depth_first):
    site = make()
    crawl = simulate(site.app, depth_first=depth_first)
    assert crawl.ended
    assert site.lost(crawl.targets) == []
    assert len(crawl.requests) <= 2 * site.real + 100


@pytest.mark.parametrize("make", small_sites.SITES)
def test_a_spider_that_yields_each_pages_text_costs_little_more(make):
    site = make()
    crawl = simulate(site.app, whole_pages)
    assert crawl.ended
    assert site.lost(crawl.targets) == []
    assert len(crawl.requests) <= 1.5 * len(simulate(make().app).requests)


@pytest.mark.parametrize(
    ("make", "order"),
    [
        (small_sites.fresh_tokens, {}),
        (small_sites.ids_that_look_like_sessions, {}),
        (small_sites.a_generated_maze, BREADTH_FIRST),
    ],
)
def test_through_scrapy(serve, crawl, make, order):
    site = make()
    server = serve(site.app)
    assert site.lost(crawl(server.url(), **order).pages) == []
    assert len(server.visits) <= 2 * site.real + 100
