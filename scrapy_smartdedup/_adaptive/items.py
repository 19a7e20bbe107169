"""Whether an item has anything new in it, judged as a page is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date, time
from itertools import chain
from typing import Any

from .ledger import Table, facts_of
from .novelty import TEXT, Reading
from .text import cut, has_digit, without_stamps, without_words, wording

_MAX_VALUES = 2000  # read of one item
_MAX_DETAILS = 20  # looked for in its long values
_FIELD = 200  # characters; a longer value is a text


def _values(item: Mapping[str, Any]) -> Iterator[str]:
    """All but URLs and times, which differ for every response."""
    stack = list(item.values())
    for _ in range(_MAX_VALUES):
        if not stack:
            return
        value = stack.pop()
        if isinstance(value, Mapping):
            stack += value.values()
        elif isinstance(value, list | tuple | set):
            stack += value
        elif value is not None and not isinstance(value, date | time):
            text = str(value)
            if text and not text.startswith(("http://", "https://", "/")):
                yield text


def is_new_record(item: Mapping[str, Any], facts: Table) -> bool:
    """Whether no item had all these values."""
    values = "\n".join(sorted(_values(item))).encode(errors="replace")
    return facts.add(facts_of([b"item " + values])) == [None]


def _fields(item: Mapping[str, Any]) -> list[list[bytes]]:
    """The clauses of each short value."""
    return [without_stamps(cut(one)).split(b",") for one in _values(item) if len(one) <= _FIELD]


def _learn(fields: list[list[bytes]], facts: Table) -> bool:
    """A known name with another price or size is new. A title's clauses in a new order are not."""
    fields = [kept for clauses in fields if (kept := [*filter(None, clauses)])]
    record = [b"&".join(sorted(map(b",".join, fields)))] if len(fields) > 1 else []
    return None in facts.add(facts_of([b"item " + one for one in chain(record, *fields)]))


def remember(item: Mapping[str, Any], facts: Table) -> bool:
    """Whether its short values are new as they stand."""
    return _learn(_fields(item), facts)


def _is_run_together(clauses: list[bytes], said: set[bytes]) -> bool:
    """Whether a value is a stretch of the page's text that has lost the breaks between its tags."""
    words = b" ".join(clauses).split()
    return (
        len(words) >= TEXT
        and not said.issuperset(filter(None, clauses))
        and set(b" ".join(said).split()).issuperset(words)
    )


def has_news(
    item: Mapping[str, Any],
    facts: Table,
    reading: Reading,
    noise: set[bytes],
    *,
    is_listing: bool,
    is_variant: bool,
) -> bool:
    """For an item of a page that has not paid. `noise` has the clauses that were noise on it.

    Run together, known sentences would look new. So a text is new only by a new clause of its page:
    a figure if the page is a variant, and in a short text any other clause too.
    """
    details = reading.details[:_MAX_DETAILS]
    figures = [*filter(has_digit, details)] if is_variant else []
    texts = [cut(one) for one in _values(item) if len(one) > _FIELD] if figures else []
    if any(figure in text for figure in figures for text in texts):
        return True
    news = [one for one in details if not (has_digit(one) or one in reading.retold)]
    news += [] if is_listing else figures
    said, fields = noise.union(map(bytes.strip, reading.said)), []
    for clauses in _fields(item):
        if not _is_run_together(clauses, said):
            fields.append(clauses)
        elif any(one in clause for one in news for clause in clauses):
            return True
    if not _learn(fields, facts):
        return False
    fields = [[one for one in clauses if one not in noise] for clauses in fields]
    # A title may repeat the words of its URL. Beside other values, those tell variants apart.
    echo = reading.echo if len(fields) == 1 else frozenset(filter(has_digit, reading.echo))
    plain = [[without_words(one, echo) for one in clauses] for clauses in fields]
    if is_listing and len(plain) == 1 and b"".join(plain[0]).strip(b"0123456789. "):
        plain = [[*map(wording, plain[0])]]  # its heading counts what the filter has left
    return _learn([[b"~" + one for one in clauses if one] for clauses in plain], facts)
