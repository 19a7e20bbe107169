"""Judge an item: does it have a value that no earlier item had?"""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from typing import Any

from .._pages.text import cut, without_words
from .._urls.dates import is_now
from .ledger import Table
from .reading import Reading, is_first

_MAX_VALUES = 2000  # read of one item
_FIELD = 200  # characters; a longer value is a text


def values_of(item: Mapping[str, Any]) -> Iterator[str]:
    """Yield each value as text, but for those that differ for every response: URLs and stamps."""
    stack = list(item.values())
    for _ in range(_MAX_VALUES):
        if not stack:
            return
        value = stack.pop()
        if isinstance(value, Mapping):
            stack += value.values()
        elif isinstance(value, list | tuple | set):
            stack += value
        elif value is not None:
            text = value.isoformat() if isinstance(value, date | datetime) else str(value).strip()
            if text and not is_now(text):
                yield text


def _is_address(value: str, reading: Reading) -> bool:
    """Return whether it is a URL that the spider read from the request, and not from the page."""
    is_url = value.startswith(("http://", "https://", "/"))
    return is_url and (value.startswith(reading.url.origin) or value == reading.url.target)


def is_new_record(item: Mapping[str, Any], facts: Table) -> bool:
    """Return whether no item had all these values, URLs aside."""
    values = [one for one in values_of(item) if not one.startswith(("http://", "https://", "/"))]
    return is_first(facts, b"item", *sorted(one.encode(errors="replace") for one in values))


def _is_text_of_page(clauses: bytes, reading: Reading) -> bool:
    """Return whether a value runs over several places of the page, and has much of its text."""
    if clauses.count(b" ") + clauses.count(b",") < 3:
        return False
    flat = clauses.replace(b",", b"").replace(b" ", b"")
    firsts = (text.partition(b",")[0].replace(b" ", b"") for text in reading.texts.values())
    return len({one for one in firsts if len(one) > 3 and one in flat}) > 1


def has_new_value(
    item: Mapping[str, Any],
    facts: Table,
    reading: Reading,
    *,
    noise: set[bytes],
    is_in_body: Callable[[str], bool],
    is_picked: bool,
    has_figures: bool,
) -> bool:
    """Return whether an item makes its page pay.

    `is_picked`: the spider yields nothing from some pages, so any new value counts. Otherwise the
    item may be only the text of whatever page came, and the judge has read that already.
    `has_figures`: the page has figures of its own, which the judge did not trust.
    """
    values = [(one, cut(one)) for one in values_of(item) if not _is_address(one, reading)]
    texts = [one for _, one in values if len(one) > _FIELD and _is_text_of_page(one, reading)]
    if is_picked and not texts:
        kept = [
            one.encode(errors="replace")
            for one, said in values
            if noise.isdisjoint(said.split(b","))
        ]
        return is_first(facts, b"picked", *sorted(kept)) and bool(kept)
    shown = set(b" ".join([*reading.texts.values(), *noise]).replace(b",", b" ").split())
    fields, unread = [], []
    for value, clauses in values:
        words = without_words(clauses.replace(b",", b" "), reading.echo)
        if len(value) > _FIELD or not words or not noise.isdisjoint(clauses.split(b",")):
            continue
        if not shown.issuperset(words.split()):
            unread += [words] * is_in_body(value)
        elif not _is_text_of_page(clauses, reading):
            fields.append(words)
    is_new = is_first(facts, b"fields", *sorted(fields + unread))
    return is_new and (bool(unread) or (len(set(fields)) > 1 and (has_figures or is_picked)))
