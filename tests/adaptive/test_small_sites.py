"""Every item of each small site arrives, with no allowance to make up for a mistake."""

import pytest
from support.crawls import BREADTH_FIRST
from support.simulation import follow_everything, whole_pages

from adaptive import small_sites
from adaptive.frugal import simulate


@pytest.mark.parametrize(
    ("spider", "depth_first"),
    [(follow_everything, False), (whole_pages, True)],
    ids=["saver-breadth", "indexer-depth"],
)
@pytest.mark.parametrize("make", small_sites.SITES)
def test_it_ends_soon_and_loses_nothing(make, spider, depth_first):
    site = make()
    crawl = simulate(site.app, spider, depth_first=depth_first)
    assert crawl.ended
    assert site.lost(crawl.targets) == []
    assert len(crawl.requests) <= 2 * site.real + 500


@pytest.mark.parametrize(
    ("make", "order"),
    [(small_sites.fresh_tokens, {}), (small_sites.a_generated_maze, BREADTH_FIRST)],
)
def test_over_sockets(serve, crawl, make, order):
    site = make()
    server = serve(site.app)
    assert site.lost(crawl(server.url(), allowance=0, **order).pages) == []
    assert len(server.visits) <= 2 * site.real + 500
