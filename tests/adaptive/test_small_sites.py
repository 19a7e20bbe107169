"""Every item of each small site arrives, with no allowance to make up for a mistake."""

import pytest
from support.crawls import BREADTH_FIRST
from support.simulation import follow_everything, whole_pages

from adaptive import small_sites
from adaptive.frugal import simulate


@pytest.mark.parametrize("make", small_sites.SITES)
@pytest.mark.slow(runs=1)
def test_it_ends_soon_and_loses_nothing(make):
    site, turn = make(), small_sites.SITES.index(make)
    spider = whole_pages if turn % 3 == 1 else follow_everything
    crawl = simulate(site.app, spider, depth_first=turn % 2)
    assert crawl.ended
    assert site.lost(crawl.targets) == []
    assert len(crawl.requests) <= 2 * site.real + (1100 if spider is whole_pages else 500)


@pytest.mark.parametrize(
    ("make", "order"),
    [(small_sites.fresh_tokens, {}), (small_sites.a_generated_maze, BREADTH_FIRST)],
)
@pytest.mark.slow(runs=1)
def test_over_sockets(serve, crawl, make, order):
    site = make()
    server = serve(site.app)
    assert site.lost(crawl(server.url(), allowance=0, **order).pages) == []
    assert len(server.visits) <= 2 * site.real + 500
