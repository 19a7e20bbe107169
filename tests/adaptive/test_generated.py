"""`benchmarks/generated.py` crawls many more seeds, and counts the few that lose pages."""

import pytest

from adaptive.generated import FAMILIES, Blog, Calendar, Forum, Shop


def check(site):
    crawl, lost = site.crawl()
    assert lost == [], site.design
    assert crawl.ended, site.design


@pytest.mark.parametrize("seed", range(1))
@pytest.mark.parametrize("family", FAMILIES)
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
def test_designs_that_are_easily_misread(family, seed):
    check(family(seed))
