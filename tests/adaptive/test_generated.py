"""`benchmarks/generated.py` crawls many more seeds, and counts the few that lose pages."""

from itertools import count

import pytest

from adaptive.generated import FAMILIES, Blog, Calendar, Files, Forum, Shop


def check(site, **settings):
    crawl, lost = site.crawl(**settings)
    # With no allowance a page can be lost, but never in silence.
    assert lost == [] or (not settings and "may be missing" in crawl.log), site.design
    assert crawl.ended, site.design


@pytest.mark.parametrize("seed", range(1))
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow(runs=1)
def test_an_ordinary_site_ends_and_loses_nothing(family, seed):
    check(family(seed))


@pytest.mark.parametrize(
    ("family", "seed"),
    [
        pytest.param(Blog, 2087, id="one whole post to a listing page"),
        pytest.param(Blog, 2058, id="a month's archive links such a post first"),
        pytest.param(Calendar, 39, id="months by name, beside a view of the year"),
        pytest.param(Calendar, 49, id="arrows in the place of other links"),
        pytest.param(Calendar, 2010, id="pictures as arrows, beside a link to this month"),
        pytest.param(Calendar, 2018, id="empty days that look like a wall"),
        pytest.param(Forum, 23, id="page numbers that add an offset"),
        pytest.param(Forum, 24, id="a page that a permalink linked first"),
        pytest.param(Shop, 39, id="related products with one description"),
    ],
)
@pytest.mark.slow(runs=0)
def test_designs_that_are_easily_misread(family, seed):
    check(family(seed))


@pytest.mark.parametrize(
    ("family", "design"),
    [
        (Calendar, {"spelling": "offset", "has_years": True}),
        (Files, {"folder_names": "few", "file_names": "few"}),
        (Blog, {"per_page": 1, "listing_shows": "whole", "has_tags": True}),
    ],
    ids=["months counted from today", "all names repeat", "a tag links a whole post first"],
)
@pytest.mark.slow(runs=0)
def test_designs_that_need_the_allowance(family, design):
    site = next(one for one in map(family, count()) if design.items() <= vars(one.design).items())
    check(site, allowance=1000)
