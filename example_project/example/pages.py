"""The pages of the example site: real ones, and beside them one trap of each kind."""

import random
import secrets
import time
from html import escape
from itertools import count
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

WORDS = (
    "amber birch cedar delta ember fjord grove heron island juniper kelp lagoon meadow nectar "
    "otter pebble quartz river spruce thistle umber valley willow yarrow zephyr"
).split()
PRODUCTS = 60
PER_PAGE = 10
FACETS = {"colour": ["red", "green", "blue"], "size": ["s", "m", "l"], "sort": ["name", "price"]}
ARTICLES = WORDS[:20]
EVENTS = {2025 * 12 + month: month + 1 for month in range(6)} | {2027 * 12 + 5: 7}  # by month
REAL = {
    *(f"/product/{number}" for number in range(1, PRODUCTS + 1)),
    *(f"/wiki/{name}" for name in ARTICLES),
    *(f"/event/{number}" for number in EVENTS.values()),
}
_visitors = count(1)


def prose(subject: str, words: int = 60) -> str:
    pick = random.Random(subject).choices
    return " ".join(" ".join(pick(WORDS, k=10)).capitalize() + "." for _ in range(words // 10))


def _link(target: str, label: str) -> str:
    return f'<a href="{escape(target)}">{escape(label)}</a>'


def stock(day: int) -> dict[int, int]:
    """Each product's price. On the second day one is new, two cost more and one is gone."""
    prices = {number: 5 + number * 7 % 90 for number in range(1, PRODUCTS + 1)}
    if day > 1:
        prices |= {PRODUCTS + 1: 30, 7: 99, 42: 98}
        del prices[13]
    return prices


def _shop(query: dict[str, str], prices: dict[int, int]) -> str:
    """Facets and sort orders in any combination, and a last page that repeats for ever."""
    chosen = {name: value for name, value in query.items() if name in FACETS}
    numbers = list(prices)
    if chosen:
        numbers = random.Random(str(sorted(chosen.items()))).sample(numbers, PRODUCTS // 3)
    page = int(query["page"]) if query.get("page", "").isdigit() else 1
    first = min(max(page - 1, 0) * PER_PAGE, len(numbers) - PER_PAGE)
    links = [
        f"<p>{_link(f'/product/{n}', prose(f'name {n}', 10))} {prices[n]} euros</p>"
        for n in numbers[first:][:PER_PAGE]
    ]
    links.append(_link("/shop?" + urlencode({**chosen, "page": page + 1}), "Next"))
    for name, values in FACETS.items():
        links += [_link("/shop?" + urlencode({**chosen, name: v}), v) for v in values]
    return " ".join(links)


def _wiki(name: str, query: dict[str, str]) -> str:
    """Old revisions, a print view, and links that carry a session id or a campaign."""
    after = ARTICLES[(ARTICLES.index(name) + 1) % len(ARTICLES)]
    links = [_link(f"/wiki/{name}?revision={n}", f"Revision {n}") for n in range(1, 9)]
    links.append(_link(f"/wiki/{name}?print=yes", "Print"))
    links.append(_link(f"/wiki/{after}?sid={secrets.token_hex(16)}", after.title()))
    links.append(_link(f"/wiki/{after}?utm_source={name}", "Share"))
    return f"<p>{prose(name)}</p>" + " ".join(links)


def _calendar(year: int, month: int) -> str:
    """No end in either direction, and one event behind 23 empty months."""
    at = year * 12 + month - 1
    links = [_link(f"/calendar/{n // 12}/{n % 12 + 1}", "Turn") for n in (at - 1, at + 1)]
    if at in EVENTS:
        links.append(_link(f"/event/{EVENTS[at]}", prose(f"title {at}", 10)))
    return " ".join(links)


def _content(target: str, day: int) -> str | None:
    parts = urlsplit(target)
    query = dict(parse_qsl(parts.query))
    match parts.path.split("/")[1:]:
        case [""]:
            targets = [
                "/shop",
                f"/wiki/{ARTICLES[0]}",
                "/calendar/2025/1",
                "/files/",
                "/search?q=a",
            ]
            return " ".join(_link(one, one.split("/")[1].title()) for one in targets)
        case ["shop"]:
            return _shop(query, stock(day))
        case ["product", number] if number.isdecimal():
            price = stock(day).get(int(number))
            return f"<p>{prose(parts.path)}</p><p>{price} euros</p>" if price else None
        case ["wiki", name] if name in ARTICLES:
            return _wiki(name, query)
        case ["calendar", year, month] if year.isdecimal() and month.isdecimal():
            return _calendar(int(year), int(month))
        case ["files", *_]:  # a path loop: relative links to the same page
            return _link("old/", "Old") + _link("new/", "New")
        case ["search"]:  # a URL that grows
            return _link(f"/search?q={quote(query.get('q', ''))}a", "More like this")
        case ["login"]:  # a URL nested in itself
            return _link("/login?next=" + quote(target, safe=""), "Try again")
    return f"<p>{prose(parts.path)}</p>" if parts.path in REAL else None


def render(target: str, day: int = 1) -> str | None:
    if (content := _content(target, day)) is None:
        return None
    title = escape(urlsplit(target).path)
    return (
        f"<!doctype html><title>{title}</title><body><nav>{_link('/', 'Home')} "
        f"{_link('/login', 'Account')}</nav><main>{content}</main><footer>"
        f"<p>Served at {time.strftime('%H:%M:%S')}.</p><p>Visitor {next(_visitors)}.</p></footer>"
    )
