"""What is read of a page, and the limits on that."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parsel import Selector

from scrapy_smartdedup._learner.noise import differences, without
from scrapy_smartdedup._pages.dates import without_stamps
from scrapy_smartdedup._pages.page import MAX_CLAUSES, MAX_LINKS, read_markup, read_text
from scrapy_smartdedup._pages.text import cut
from scrapy_smartdedup._urls.shapes import widened


def read(markup):
    return read_markup(Selector(markup, type="html").root)


def said(page):
    return {
        clause.decode() for text in page.texts.values() for clause in text.split(b",") if clause
    }


@pytest.mark.parametrize(
    ("markup", "clauses"),
    [
        ("<p>One <b>bold</b>\nword. Two</p>", {"one bold word", "two"}),
        ("<div><div><h2>Title</h2>Rain<p>a</p>b</div></div>", {"title", "rain", "a", "b"}),
        ("<p>Цена: 1,299.50</p><style>p {}</style>", {"цена", "1.299.50"}),
        ("<p>你好。世界</p>", {"你 好", "世 界"}),
        ('<script>var a = {"size": 3, "name": "Red hat"};</script>', {"size 3", "red hat"}),
        ('<p><a href="/a">A <i>title</i></a> and more</p>', {"a title", "and more"}),
    ],
)
def test_clauses(markup, clauses):
    assert said(read(markup)) == clauses


@pytest.mark.parametrize(
    "stamp",
    ["12:03", "2020-03-05T10:00:00Z", "5.3.2020", "March 5, 2020", "5 мая 2020", "9fa3c01d"],
)
def test_stamps_are_taken_out(stamp):
    assert not set(without_stamps(cut(f"At {stamp} we met"))) & set(b"0123456789")


@pytest.mark.parametrize("figure", ["1999 units", "10.0.1.2", "Price 31.20", "Model X200"])
def test_figures_are_not(figure):
    assert without_stamps(cut(figure)) == cut(figure)


def test_a_pages_longest_label_for_a_link_is_kept():
    page = read('<a href="/a"><img src="a.png"></a><h2><a href="/a">Its title</a></h2>')
    assert [anchor.label for anchor in page.anchors.values()] == ["Its title"]


@pytest.mark.parametrize(
    "make",
    [
        lambda last: read("<p>" + "a. " * MAX_CLAUSES + last),
        lambda last: read("".join(f'<a href="/{n}"></a>' for n in [*range(MAX_LINKS), last])),
        lambda last: read_text("a. " * MAX_CLAUSES + last),
        lambda last: read_text(json.dumps([[last], *["a"] * MAX_CLAUSES])),
    ],
    ids=["clauses", "links", "text", "json"],
)
def test_what_lies_past_a_limit_still_tells_pages_apart(make):
    one, other = make("this"), make("that")
    assert one.is_cut_short
    assert len(one.anchors) <= MAX_LINKS
    assert "this" not in said(one)
    assert one.texts != other.texts


@given(
    st.lists(st.sampled_from([*"<>/=\"' {}[]:,\0\1é你5", "a", "<a href=", "<script>", "<p", "&#"]))
)
def test_no_text_makes_a_reader_raise_or_lose_its_places(pieces):
    text = "".join(pieces)
    for page in (read_text(text), read(text)):
        assert page is None or not any(b"\0" in said for said in page.texts.values())


def test_what_differs_between_two_answers_is_taken_out_of_a_third():
    def answer(text, n, token, remark):
        footer = f"<footer>Visitor {n}. Key: {token}. All rights kept</footer>"
        return read(f"<p>{text}</p><aside>{remark}</aside>{footer}")

    first = answer("Level 7", 1, "abc", "Some words drawn by lot")
    marks = differences(
        first.texts, answer("Level 7", 2, "xyz", "Other words of another lot").texts
    )
    third = answer("Level 8", 9, "qrs", "Yet more that nobody needs")
    third.texts = without(third.texts, marks)
    assert said(third) == {"level 8", "key", "all rights kept"}


@pytest.mark.parametrize(
    ("one", "other", "both"),
    [
        ("/tag/red", "/tag/blue", "/tag/*"),
        ("/tree/a/b", "/tree/c", "/tree/**"),
        ("/w?do=edit&id=a", "/w?do=edit&id=b&rev=#", "/w?do=edit&id=*&**"),
    ],
)
def test_a_kinds_pattern_widens_to_cover_its_members(one, other, both):
    assert widened(one, other) == both
