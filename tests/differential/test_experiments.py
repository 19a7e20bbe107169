"""The add-on's own GETs obey what the spider's do, and nothing of the spider's sees them."""

import pytest
from support.sites import page, prose

from .harness import Plain, as_text, path_of

pytestmark = pytest.mark.engine

SIZE = 150
NAMES = [f"/story/{prose(n, 1)[:13].replace(' ', '-')}" for n in range(SIZE)]


def stories(visit):
    """Each links to two more and none to an earlier one, as a maze's pages would."""
    if visit.path == "/robots.txt":
        rules = [f"Allow: {target}$" for target in ("/", *NAMES)]
        return as_text("\n".join(["User-agent: *", *rules, "Disallow: /"]))
    if visit.path != "/" and visit.path not in NAMES:
        return None
    at = NAMES.index(visit.path) + 1 if visit.path in NAMES else 0
    return page(prose(visit.path, 8), [(name, name[7:]) for name in NAMES[2 * at : 2 * at + 2]])


class Reading(Plain):
    def item(self, response):
        yield from super().item(response)
        yield from self.parse(response)


@pytest.mark.slow(runs=0)
def test_they_obey_robots_txt_and_call_no_errback(compare):
    _, ours = compare(lambda: stories, Reading, items=SIZE, ROBOTSTXT_OBEY=True)
    assert ours.crawl.stats["robotstxt/forbidden"]
    assert {visit.path for visit in ours.visits} == {"/", "/robots.txt", *NAMES}
    assert ours.crawl.stats["smartdedup/experiments"] <= 2 * SIZE.bit_length()


@pytest.mark.parametrize("store", ["redis"])
def test_they_count_towards_the_quota_and_keep_to_the_rate(serve, crawl, stored):
    site = serve(stories)
    done = crawl(site.url(), path_of(Reading), site_quota=12, rate="6/s", **stored)
    assert len(site.visits) == 12 > len(site.hits)
    assert done.stats["elapsed_time_seconds"] >= 11 / 6


def test_a_setting_switches_them_off(serve, crawl):
    site = serve(stories)
    assert len(crawl(site.url(), path_of(Reading), experiments=False).items) == SIZE
    assert len(site.visits) == SIZE + 1
