"""Chains, walked with no crawler."""

import datetime
import json
import random
import secrets
from collections import deque
from itertools import count, cycle
from urllib.parse import urljoin

import pytest
from parsel import Selector
from support.sites import page, prose

from scrapy_smartdedup import Decision
from scrapy_smartdedup._learner.rules.chains import Chains, Step
from scrapy_smartdedup._pages.page import read_markup
from scrapy_smartdedup._settings.config import TRAP_LIMITS
from scrapy_smartdedup._urls.canonical import UrlParser

parse = UrlParser().parse
FIRST = datetime.date(2024, 3, 1)
MONTHS = "tammikuu helmikuu maaliskuu huhtikuu toukokuu kesäkuu heinäkuu elokuu syyskuu".split()
MONTHS += ["lokakuu", "marraskuu", "joulukuu"]
WEEKDAYS = "maanantai tiistai keskiviikko torstai perjantai lauantai sunnuntai".split()


def walk(app, start, *, workers=1, most=300):
    """How many pages are fetched, breadth first, by workers that take turns."""
    queue, seen = deque([(parse("http://a.test" + start), None, None)]), set()
    for fetched, chains in enumerate(cycle([Chains(TRAP_LIMITS) for _ in range(workers)])):
        if not queue or fetched == most:
            return fetched
        url, parent, step = queue.popleft()
        seen.add(url.text)
        markup = Selector(app(url.target))
        if step:
            chains.arrive(url, parent, Step(*json.loads(step)), read_markup(markup.root))
        for href in markup.css("a::attr(href)").getall():
            child = parse(urljoin(url.text, href))
            if child.text not in seen and not isinstance(
                step := chains.follow(url, child), Decision
            ):
                seen.add(child.text)
                queue.append((child, url, step and json.dumps(step)))


def days(content, ways=(1,), others=()):
    def app(target):
        is_day = target.startswith("/day/")
        day = datetime.date.fromisoformat(target[5:]) if is_day else FIRST
        links = [f"/day/{day + datetime.timedelta(way)}" for way in ways]
        return page(content(day) if is_day else prose(target) + content(day), [*others, *links])

    return app


def pick(day):
    return random.Random(day.toordinal())


@pytest.mark.parametrize("ways", [(1,), (1, -1)])
@pytest.mark.parametrize(
    "content",
    [
        lambda day: f"Discount: {pick(day).randrange(30)}",
        lambda day: f"Account balance: {5000 + (day - FIRST).days}",
        lambda day: f"Visitors on {day}: {pick(day).randrange(900)}",
        lambda day: f"Kurs {pick(day).random():.4f}",
        lambda day: f"<h2>{day}</h2><p>{pick(day).choice(['Rain', 'Sun'])}</p>",
        lambda day: f"{day.day} {MONTHS[day.month - 1]} {day.year} {prose(day, 1)[:6]}",
        lambda day: f'<img src="/pictures/{day}.png">',
    ],
    ids=["discount", "rising", "visitors", "decimal", "two words", "beside the date", "picture"],
)
def test_a_chain_that_differs_in_one_thing_is_not_cut(content, ways):
    assert walk(days(content, ways), f"/day/{FIRST}") == 300


def heading(day):
    return f"<h2>{WEEKDAYS[day.weekday()]}, {MONTHS[day.month - 1]} {day.day}, {day.year}</h2>"


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    "content",
    [
        lambda day: "Nothing today",
        lambda day: (
            f"<h2>{day:%d.%m.%Y}</h2><p>{secrets.token_hex(8)} at 12:{pick(day).randint(10, 59)}"
        ),
        lambda day: f"<h2>Viikko {day:%V}, {day.year}</h2>",
        lambda day: heading(day) + f"<p>{WEEKDAYS[day.weekday()]}</p>",
    ],
    ids=["constant", "stamps", "week", "names"],
)
def test_empty_days_end_in_any_language(content, workers):
    assert 72 <= walk(days(content, (1, -1)), f"/day/{FIRST}", workers=workers, most=600) < 600


def test_a_counter_is_known_by_rising_in_both_directions_and_else_gets_more_room():
    visitors = count(5000)

    def content(_):
        return f"<p>Kävijä {next(visitors)}</p>"

    assert walk(days(content, (1, -1)), f"/day/{FIRST}") < 90
    assert 730 < walk(days(content), f"/day/{FIRST}", most=1500) < 1200


def test_a_number_that_stands_all_over_the_site_is_no_news():
    timing = random.Random(1).random
    app = days(lambda _: f"<footer>{timing():.3f} s</footer>", others=["/a", "/b", "/c"])
    assert walk(app, "/") < 50


@pytest.mark.parametrize("workers", [1, 3])
def test_growth_ends_unless_a_number_changes(workers):
    def app(content):
        return lambda target: page(f"You are at {target}. {content(target)}", [target + "a"])

    assert walk(app(lambda _: ""), "/?q=a", workers=workers) < 35
    discount = app(lambda target: f"Discount: {random.Random(target).randrange(1000)}")
    assert walk(discount, "/?q=a", workers=workers) == 300


def test_a_folder_that_comes_round_again_is_empty_whatever_figures_it_has():
    def app(target):
        is_top = not target.endswith("/sub/")
        return page("7 files" if is_top else "250 files", ["sub/" if is_top else "up/"])

    assert walk(app, "/top/") == 6


@pytest.mark.slow(runs=0)
def test_a_page_too_long_to_remember_is_still_compared():
    filler = prose("long", 500) + " 7," * 9000
    assert walk(days(lambda _: filler), f"/day/{FIRST}", most=45) < 45
    assert walk(days(lambda day: f"{filler} {pick(day).random()}"), f"/day/{FIRST}", most=45) == 45
