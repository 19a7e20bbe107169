"""What holds for any list of URLs, checked on seeded jumbles of every kind of segment."""

import itertools
import random

import pytest
from support.sites import prose

from scrapy_smartdedup._policy.decision import KEEP
from scrapy_smartdedup._routes.filter import PatternFilter
from scrapy_smartdedup._routes.site import CountedSite, SiteRoutes, SiteSettings
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._urls.canonical import UrlParser

WORDS = prose("words", 8).replace(".", "").split()
ODD = "api me users Talk: 2 1234567 v1.2.3 5d41402 a-b-c X_y %E4%B8%AD {id} wp-admin".split()
ENDINGS = [""] * 9 + ".py .go .md .js .5d41402a.js .php .json .png / #/{id}/x".split()
NAMES = "action id q tab row7 utm_source".split()
VALUES = ["", "1", "22", "true", "a+b", "a%20b", "x;y=1", "3f2b8c1e" * 3, *WORDS[:12]]


def config_for(mode):
    thresholds = {"children": 6, "marked_values": 2, "site_values": 3}
    return Config.read({"SMART_DEDUP_MODE": mode, "SMART_DEDUP_THRESHOLDS": thresholds})


def jumble(seed, count=1500):
    pick = random.Random(seed)
    segments = [*pick.sample(WORDS, 3 + seed % 20), *pick.sample(ODD, 5), "3f2b8c1e" * 3, ""]
    for _ in range(count):
        path = "/".join(pick.choices(segments, k=pick.randint(1, 4))) + pick.choice(ENDINGS)
        parts = [f"{pick.choice(NAMES)}={pick.choice(VALUES)}" for _ in range(pick.randrange(3))]
        yield f"http://a.test/{path}?{'&'.join(parts)}".removesuffix("?")


@pytest.mark.parametrize("seed", range(4))
def test_a_parameter_that_is_new_on_the_site_is_kept(seed):
    config = config_for("smart")
    patterns, parse = PatternFilter(config), UrlParser(config.aliases()).parse
    urls = list(jumble(seed))
    assert sum(bool(patterns.repeat(u)) or patterns.judge(parse(u)).action != KEEP for u in urls)
    for url, word in zip(urls[:50], WORDS, strict=False):
        url = f"{url.partition('?')[0].partition('#')[0]}?{word}=1"
        assert patterns.repeat(url) is None
        assert patterns.judge(parse(url)).action == KEEP


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_way_drops_only_what_the_plain_one_would(seed):
    config = config_for("smart")
    patterns, parse = PatternFilter(config), UrlParser(config.aliases()).parse
    quick = 0
    for url in [*jumble(seed, 500)] * 4:
        repeat, decision = patterns.repeat(url), patterns.judge(parse(url))
        assert repeat is None or decision.action == repeat.action, url
        quick += repeat is not None
    assert quick > 300


def test_a_small_site_drops_only_what_counters_would():
    settings = SiteSettings(Config.read({"SMART_DEDUP_MODE": "smart"}))
    parse, dropped = UrlParser().parse, 0
    for seed in range(150):
        site, counted = SiteRoutes(settings), CountedSite(settings)
        urls = [parse(url) for url in jumble(seed, 4)]
        for at, (url, other) in enumerate(itertools.product(urls, urls[::-1])):
            is_new, pattern = site.judge("GET", url.path, other.pairs)
            expected = counted.judge("GET", url.path, other.pairs)
            assert is_new >= expected[0]
            assert at or pattern == expected[1]
            dropped += not (is_new or site.counted)
    assert dropped > 50


def test_a_journal_of_the_first_release_rebuilds_its_routes():
    site = SiteRoutes(SiteSettings(config_for("smart")))
    site.absorb(b'[["GET", "/item/1", [["id", "2"]]], ["POST", "/#/cart", []]]')
    assert site.judge("GET", "/item/5", [("id", "7")]) == (False, "/item/{number}?id={number}")
    assert site.judge("POST", "/", [], "/cart") == (False, "POST /#/cart")
    assert site.judge("GET", "/item/5", [("debug", "1")])[0]
