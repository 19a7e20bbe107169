"""Whatever its links are, a page must not make the learner raise: Scrapy would lose the request."""

import random

import pytest
from support.sites import page, prose
from support.spiders import Follow

from adaptive.frugal import simulate
from scrapy_smartdedup._learner.learner import Learner
from scrapy_smartdedup._learner.rules.parking import Parking
from scrapy_smartdedup._policy.spelling import UrlTraps

PARTS = ["", "a", "b-1-2", "1", "2", "17", "2020", "06", "jun", "202006", "9" * 30, "é", "..", "٣"]
LABELS = ["", "more", "1", "2", "»", "Part 1.2", "Part 3.4", "Notes on part 1", "June 2020", "²"]


def any_href(pick):
    path = pick.choice(["", "/"]) + "/".join(pick.choices(PARTS, k=pick.randrange(4)))
    pairs = [f"{pick.choice('pq')}={pick.choice(PARTS)}" for _ in range(pick.randrange(3))]
    return path.replace("//", "/./") + "?" * bool(pairs) + "&".join(pairs)


def test_a_list_whose_targets_are_also_linked_by_section():
    def app(visit):
        if visit.path != "/":
            return page(prose(visit.path))
        links = [(f"/release-{n}-7.html", f"Release {n}.7") for n in range(40, 50)]
        return page("", links + [(f"{href}#changes", "Changes in detail") for href, _ in links])

    assert {f"/release-{n}-7.html" for n in range(40, 50)} <= simulate(app).targets


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow(runs=2)
def test_random_links(seed):
    def app(visit):
        pick = random.Random(f"{seed} {visit.target}")
        hrefs = [any_href(pick) for _ in range(pick.randrange(1, 8))]
        labels = pick.sample(LABELS, 3)
        links = [
            (href + end, pick.choice(labels))
            for href in hrefs
            for end in ("", "#x")[: 1 + seed % 2]
        ]
        text = pick.choice([prose(visit.target), visit.target, ""])
        return page(text, [*links, (f"/{pick.random()}", prose(visit.target, 1))])

    crawl = simulate(app, budget=150)
    assert len(crawl.targets) > 10
    assert "ERROR" not in crawl.log


class WithAFault(Follow):
    def parse(self, response):
        Learner._position = lambda *_: 1 / 0  # the crawl has a process of its own
        return super().parse(response)


def test_a_link_that_cannot_be_judged_is_followed(serve, crawl):
    site = serve(lambda visit: page(prose(visit.path), ["/item/1"]))
    done = crawl(site.url(), spider=f"{__name__}.WithAFault", clean=False)
    assert "/item/1" in done.pages
    assert done.log.count("A rule has failed") == 1


class WithFaultsBeforeAndAfterARule(Follow):
    @classmethod
    def update_settings(cls, settings):
        UrlTraps.on_enqueue = Parking.on_idle = lambda *_: 1 / 0
        super().update_settings(settings)


def test_a_rule_that_fails_leaves_the_others_to_answer_and_the_crawl_to_end(serve, crawl):
    site = serve(lambda visit: page(prose(visit.path), [f"/item/{n}" for n in range(200)]))
    spider = f"{__name__}.WithFaultsBeforeAndAfterARule"
    done = crawl(site.url(), spider=spider, clean=False, SMART_DEDUP_MODE="smart")
    assert 1 < len(done.pages) < 100
    assert done.stats["finish_reason"] == "finished"
    assert done.log.count("A rule has failed") == 1
