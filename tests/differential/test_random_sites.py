"""On a small random site with no trap, a spider of a random style loses nothing.

SITES=200 in the environment tries more of them.
"""

import datetime
import os
import random

import pytest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from support.crawls import BREADTH_FIRST
from support.sites import Reply, page, prose, redirect

from .harness import Plain, across_stores

SPELLINGS = (
    lambda name, n: f"/{name}/{n}",
    lambda name, n: f"/{name}/{prose((name, n, 'slug'), 1)[:13].replace(' ', '-')}.html",
    lambda name, n: f"/{name}.php?id={n}&lang=en",
    lambda name, n: f"/?{name}={n * 7919:x}",
    lambda name, n: f"/{name}/{datetime.date(2020, 1, 1) + datetime.timedelta(n)}/",
)
TEXTS = (
    lambda name, n: prose((name, n), 4),
    lambda name, n: f"{prose(name, 4)} Price {n * 13 + 5}.{n % 10}0",
    lambda name, n: prose((name, n), 1)[:13],
)
LABELS = (lambda name, n: prose((n, name), 1), lambda name, n: "more", lambda name, n: str(n))


def random_site(pick):
    """Sections of items behind pagers. Returns the pages by target, and the number of items."""
    pages, sections, total = {}, [], 0
    for name in pick.sample(["news", "shop", "doc", "job"], pick.randint(1, 3)):
        spell, text, label = map(pick.choice, (SPELLINGS, TEXTS, LABELS))
        count, per_page, links = pick.randint(5, 45), pick.choice([2, 10, 50]), []
        listing = pick.choice([f"/all-{name}?page={{}}", f"/all-{name}/page/{{}}/"]).format
        has_neighbours = pick.random() < 0.5
        for n in range(count):
            around = [spell(name, m) for m in (n - 1, n + 1) if has_neighbours and 0 <= m < count]
            target = spell(name, n)
            pages[target] = page(f"<p>{text(name, n)}</p>", ["/", *around])
            if not has_neighbours and pick.random() < 0.1:
                pages[target := f"/go/{name}/{n}"] = redirect(spell(name, n))
            links.append((target, label(name, n)))
        for at, first in enumerate(range(0, count, per_page)):
            following = [(listing(at + 1), "next")] * (first + per_page < count)
            broken = [f"/gone/{name}/{at}"] * (pick.random() < 0.15)
            pages[listing(at)] = page("", [*links[first : first + per_page], *following, *broken])
        sections.append((listing(0), name))
        total += count
    return pages | {"/": page("Welcome", sections)}, total


def items_on(response):
    return [{"url": response.url, "text": text} for text in response.css("p::text").getall()]


class Following(Plain):
    def parse(self, response):
        yield from items_on(response)
        yield from response.follow_all(css="a", errback=self.failed)


class LinksFirst(Plain):
    async def parse(self, response):
        links = response.follow_all(css="a", priority=len(response.url) % 3)
        return [*links, *items_on(response)]


class CopyingMeta(Plain):
    def parse(self, response):
        yield from items_on(response)
        meta = {key: value for key, value in response.meta.items() if key != "retry_times"}
        yield from response.follow_all(css="a", meta=meta)


class WithArguments(Plain):
    def parse(self, response, shop="first"):
        yield from items_on(response)
        yield from response.follow_all(css="a", cb_kwargs={"shop": shop})


class ByRules(CrawlSpider):
    name = "rules"
    failed = Plain.failed
    rules = [
        Rule(LinkExtractor("/all-")),
        Rule(LinkExtractor(), "item", follow=True, errback="failed"),
    ]

    def item(self, response):
        return items_on(response)


@pytest.mark.parametrize(("seed", "store"), across_stores(*range(int(os.environ.get("SITES", 9)))))
@pytest.mark.slow(runs=2)
def test_nothing_differs(compare, seed):
    pick = random.Random(seed)
    pages, total = random_site(pick)
    # A redirect that follows a retry is an intended difference, so only pages are flaky.
    flaky = [one for one, reply in pages.items() if isinstance(reply, str) and pick.random() < 0.05]

    def make_app():
        failures = dict.fromkeys(flaky, Reply("", 500))
        return lambda visit: failures.pop(visit.target, None) or pages.get(visit.target)

    compare(
        make_app,
        pick.choice([Following, LinksFirst, CopyingMeta, WithArguments, ByRules]),
        items=total,
        ignored_headers=["Referer"],  # which page links first is a matter of order
        CONCURRENT_REQUESTS=pick.choice([1, 4, 16]),
        **pick.choice([{}, BREADTH_FIRST]),
    )
