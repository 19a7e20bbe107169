"""A round's decisions, without a crawl."""

from collections import Counter
from contextlib import closing
from zlib import crc32

import pytest

from scrapy_smartdedup._pages.rows import Mention
from scrapy_smartdedup._recrawl.content import Content
from scrapy_smartdedup._recrawl.ending import Ending, plan_sample
from scrapy_smartdedup._recrawl.history import Histories, History
from scrapy_smartdedup._recrawl.records import Flag
from scrapy_smartdedup._recrawl.round import Round
from scrapy_smartdedup._recrawl.targets import Answer, Reason, Target, Visit
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.sqlite.store import FolderStore
from scrapy_smartdedup._urls.canonical import UrlParser

parse = UrlParser().parse


def target(path, flags=0):
    shape = path.rstrip("0123456789")
    return Target("a.test", crc32(path.encode()), f"http://a.test{path}", shape, flags, bool(flags))


class Days:
    def __init__(self, journal):
        self.round = Round(Histories(journal), 1)

    def fetch(self, path, *, flags=0, says=0, is_dry=False):
        one = target(path, flags)
        answer = Answer(200, parse(one.url), Content({1: path.encode()}), flags=says)
        visit = self.round.visit(one, self.round.reason(one, None), answer)
        visit.is_dry = is_dry
        self.round.commit(visit)

    def link(self, source, paths, place=1, row=1):
        answer = Answer(200, parse(target(source).url))
        source = self.round.source(Visit(target(source), Reason.LISTING, answer))
        for path in paths:
            self.round.linked(target(path), source, [Mention(place, row, True, len(paths))], None)

    def crawl(self, source, paths, **options):
        self.link(source, paths)
        for path in paths:
            self.fetch(path, **options)

    def reason(self, path):
        return self.round.reason(target(path), None)

    def end(self):
        histories, number = self.round.histories, self.round.number
        histories.sites.sync()
        ending = Ending(self.round)
        tally = ending.finish({}, int, print).tally
        ending.prepare_next()
        self.round = Round(histories, number + 1)
        return tally


@pytest.fixture
def days(tmp_path):
    with closing(FolderStore(tmp_path, description_of(Config()))) as store:
        yield Days(store.journal)


PRODUCTS = [f"/p/{n}" for n in range(30)]


@pytest.mark.parametrize(("honest", "noisy"), [(1, 2), (2, 1)])
def test_a_row_that_always_changes_does_not_hide_another(days, honest, noisy):
    days.fetch("/", flags=Flag.START)
    days.link("/", PRODUCTS, 2)
    days.crawl("/", PRODUCTS)
    days.end()
    days.link("/", PRODUCTS, noisy, row=2)
    days.link("/", PRODUCTS[-1:], honest, row=2)
    for path in PRODUCTS[:25]:
        if days.reason(path):
            days.fetch(path)
    assert [days.reason(path) for path in PRODUCTS[-2:]] == [None, Reason.ROW]


def test_one_unfetched_link_does_not_make_categories_a_trap(days):
    days.fetch("/", flags=Flag.START)
    days.crawl("/", ["/c/1", "/c/2", "/c/3"])
    days.crawl("/", ["/c/4"], is_dry=True)  # all of its products are in other categories too
    days.link("/", ["/c/5"])
    days.crawl("/c/1", PRODUCTS)
    days.end()
    assert days.reason("/c/4") == Reason.LISTING


def test_a_breadcrumb_does_not_make_a_product_a_listing(days):
    days.fetch("/", flags=Flag.START)
    days.crawl("/", ["/c/1"])
    days.crawl("/c/1", ["/c/2"])
    days.crawl("/c/2", ["/c/3"])
    days.crawl("/c/3", PRODUCTS)
    days.link("/p/0", ["/c/1", "/c/2", "/c/3"], 2)
    days.end()
    assert days.reason("/p/0") is None


def test_a_redirect_to_the_login_page_makes_nothing_gone(days):
    days.fetch("/login", flags=Flag.START, says=Flag.ASKS_PASSWORD)
    days.crawl("/login", ["/c/1"])
    days.crawl("/c/1", PRODUCTS)
    days.end()
    assert days.round.histories["a.test"].get(target("/login").key).flags & Flag.LEADS
    to_login, to_listing = (
        days.round.redirected(target("/p/1"), target(end), Reason.CHECK, is_lasting=False)
        for end in ("/login", "/c/1")
    )
    assert (to_login, to_listing.is_missing) == (None, True)


@pytest.mark.parametrize("is_asked", [True, False])
def test_a_start_page_is_missed_only_if_the_spider_still_asks_for_it(days, is_asked):
    days.fetch("/news/1", flags=Flag.START)
    days.end()
    if is_asked:
        days.round.started(target("/news/1", Flag.START))
    assert days.end().unchecked == is_asked


def test_a_rare_shape_is_not_left_to_the_sample():
    plan = plan_sample(History(), {1: 1000, 2: 1}, Counter())
    assert (set(plan.samples), plan.release) == ({1}, [2])


def test_a_start_page_that_is_also_linked_has_not_changed_by_that(days):
    for _ in range(2):
        days.fetch("/", flags=Flag.START)
        linked = target("/")._replace(shape="[rule1] /")
        visit = days.round.visit(
            linked, Reason.LISTING, Answer(200, parse(linked.url), Content({1: b"/"}))
        )
        assert (visit.change, visit.is_missing) == (None, False)
        days.end()


def test_a_link_that_one_worker_noted_follows_a_redirect_that_another_took(tmp_path):
    with closing(FolderStore(tmp_path, description_of(Config()))) as store:
        one, other = Days(store.journal), Days(store.journal)
        one.fetch("/", flags=Flag.START)
        one.link("/", ["/old/1", "/old/2", "/old/3"])
        other.round.redirected(target("/old/1"), target("/p/1"), Reason.ROW, is_lasting=True)
        other.fetch("/p/1")
        for days in (other, one):
            days.round.histories.sites.sync_now()
        Ending(one.round).to_check()
        record = one.round.histories["a.test"].get(target("/p/1").key)
    assert (record.linked, record.parent) == (1, target("/").key)


@pytest.mark.parametrize("is_shown", [True, False])
def test_a_change_that_a_row_shows_later_in_the_round_makes_no_page_due(days, is_shown):
    days.fetch("/", flags=Flag.START)
    days.crawl("/", PRODUCTS)
    days.end()
    for path in PRODUCTS[:10]:
        answer = Answer(200, parse(target(path).url), Content({1: b"new price"}))
        days.round.commit(days.round.visit(target(path), Reason.OVERDUE, answer))
    days.fetch("/", flags=Flag.START)
    days.link("/", PRODUCTS[:10], row=2 if is_shown else 1)
    days.link("/", PRODUCTS[10:])
    days.end()
    days.link("/", PRODUCTS[10:])
    assert (Reason.DUE in map(days.reason, PRODUCTS[10:])) != is_shown
