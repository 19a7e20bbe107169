"""What a round remembers, and how it reads rows."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Selector
from scrapy.http import TextResponse

from scrapy_smartdedup._pages import rows
from scrapy_smartdedup._recrawl.content import missing_like
from scrapy_smartdedup._recrawl.history import History
from scrapy_smartdedup._recrawl.rates import changes_per_round, is_due, note_change, note_visit
from scrapy_smartdedup._recrawl.records import Record, Row, merged
from scrapy_smartdedup._scrapy.pages import mentions_in
from scrapy_smartdedup._urls.canonical import UrlParser

parse = UrlParser().parse
SMALL = st.integers(0, 3)
RECORDS = st.builds(
    Record,
    linked=SMALL,
    parent=SMALL,
    parent_score=SMALL,
    owed=SMALL,
    cause=SMALL,
    place=SMALL,
    revision=SMALL,
    digest=st.binary(min_size=8, max_size=8),
    signature=st.just(bytes(8)),
    url=st.text(st.characters(codec="utf-8")),
    rows=st.lists(st.builds(Row, SMALL, SMALL, SMALL), max_size=4).map(tuple),
)


@given(RECORDS, RECORDS)
def test_two_workers_agree_whichever_writes_first(one, other):
    other.url = one.url
    histories = History(), History()
    for history, record in zip(histories, (one, other), strict=True):
        history.put(7, record)
    entries = [history.drain() for history in histories]
    for history, entry in zip(histories, reversed(entries), strict=True):
        history.absorb(entry)
    assert histories[0].get(7) == histories[1].get(7) == merged(one, other)


def digests(markup):
    found = rows.in_html(Selector(text=markup).root, "http://a.test/", parse)
    return {n: found.of(parse(f"http://a.test/p/{n}")) for n in range(1, 4)}


def listing(*prices):
    return "<h1>Shop</h1><ul>" + "".join(
        f'<li class="{"sale" * (price < 5)}"><h3><a href="/p/{n}">Item {n}</a></h3>{price}</li>'
        for n, price in prices
    )


def test_a_row_changes_with_its_own_text_and_not_with_its_neighbours():
    before, after = digests(listing((1, 9), (2, 9))), digests(listing((3, 9), (2, 4), (1, 9)))
    assert before[1][0][:2] == after[1][0][:2]
    assert before[2][0].place == after[2][0].place
    assert before[2][0].digest != after[2][0].digest
    assert digests(listing((1, 9)))[1][0][:2] == before[1][0][:2]


@pytest.mark.parametrize(
    "row",
    [
        '<dt><a href="/p/{n}">Item</a></dt><dd>{price}</dd>',
        '<a href="/p/{n}">Item</a> {price}<br>',
        '<tr><td><a href="/p/{n}">Item</a><td><a href="/p/9{n}">Maker</a><td>{price}</tr>',
    ],
)
def test_a_row_need_not_be_one_element(row):
    before, after = (
        digests("<div>" + "".join(row.format(n=n, price=price * (n == 2)) for n in (1, 2, 3)))
        for price in (4, 5)
    )
    assert [before[n] == after[n] for n in (1, 2, 3)] == [True, False, True]


def test_a_row_of_json_is_found_by_the_id_in_a_built_url():
    def digest(price):
        data = {"hits": [{"id": 7, "price": price, "shop": 1}, {"id": 8, "price": 3, "shop": 1}]}
        found = rows.in_json(json.dumps(data))
        return [found.of(parse(f"http://a.test/api/1/item/{n}"))[0].digest for n in (7, 8)]

    assert [one == other for one, other in zip(digest(1), digest(2), strict=True)] == [False, True]


def test_changes_that_were_missed_between_visits_are_allowed_for():
    assert changes_per_round(1000, 632, 1000) > 0.99
    assert changes_per_round(1000, 0, 1000) == 0


def test_a_page_that_has_changed_falls_due_before_one_that_has_not():
    history, busy, quiet = History(), Record(fetched=1), Record(fetched=1)
    for n in range(200):
        note_visit(history, busy if n == 0 else Record(fetched=1), 6)
    note_change(history, busy)
    note_visit(history, quiet, 6)
    assert [is_due(history, 500, record, 10) for record in (busy, quiet)] == [True, False]


def test_a_made_up_address_keeps_the_form_of_a_real_one():
    assert re.fullmatch(
        r".*/p/\d{8}-[a-z]+\.html", missing_like(parse("http://a.test/p/12-mug.html"))
    )
    assert missing_like(parse("http://a.test/p/mug/")).count("/") == 5
    assert missing_like(parse("http://a.test/p?id=3&do=delete")) is None


@pytest.mark.parametrize(
    "entry",
    [
        '<url><loc>http://a.test/p/9</loc><x:link xmlns:x="x" href="http://a.test/p/1"/>{}</url>',
        '<entry xmlns="atom"><link rel="edit" href="/e"/><link href="/p/1"/>{}</entry>',
    ],
    ids=["a sitemap's alternate", "atom"],
)
def test_rows_of_xml_under_any_content_type(entry):
    def row(day):
        body = f'<?xml version="1.0"?><urlset>{entry.format(f"<updated>{day}</updated>")}</urlset>'
        response = TextResponse("http://a.test/map.xml", body=body.encode())
        return mentions_in(response, parse).of(parse("http://a.test/p/1"))[0].digest

    assert row(1) != row(2)


def test_thousands_of_links_nested_thousands_deep():
    links = "".join(f'<p><a href="/p/{n}">Item</a> {n}</p>' for n in range(3000))
    found = digests("<div>" * 2000 + links)
    assert [one[0].siblings for one in found.values()] == [3000] * 3
