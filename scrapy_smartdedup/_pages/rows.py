"""Find the row of each link: what a listing, a sitemap or an API's list says of its page."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from lxml import etree

from .._urls.canonical import Url
from .._urls.keys import number_of
from .._urls.shapes import shape_of

CELLS = 8  # parts of a row's digest, of two bytes each
_MAX_LINKS = 50_000  # as many as a sitemap may hold
_MAX_HEIGHT = 8  # elements from a link up to its row
_MAX_ELEMENTS = 300  # in a row; more is a part of the page, and says too much
_BLOCKS = frozenset(["li", "tr", "article", "div", "p", "dd", "section"])
_MAX_PARTS = 4  # elements in a line that make one row, as a `dt` and its `dd` do
_COLUMNS = 20  # of a table that are told apart
_CONTAINER_DEPTH = 3  # elements above a row that tell its list from the page's others
_ENTRIES = ("url", "sitemap", "item", "entry")  # of sitemaps and feeds


class Mention(NamedTuple):
    """Holds one row in which a page is linked."""

    place: int
    digest: int
    says_more: bool  # than the link's label
    siblings: int  # links of the same shape in that place, this one included


class Mentions:
    """Holds the rows of one page, by canonical URL or, in JSON, by any value."""

    def __init__(self) -> None:
        self._found: defaultdict[str, dict[int, Mention]] = defaultdict(dict)

    def add(self, name: str, mention: Mention) -> None:
        self._found[name].setdefault(mention.digest, mention)

    def names(self) -> list[str]:
        return list(self._found)

    def of(self, url: Url) -> list[Mention]:
        """Return a URL's rows. A spider often builds a URL from an id that the row holds."""
        ids = [*(value for _, value in url.pairs), *reversed(url.path.split("/"))]
        ids = [name for one in ids for name in (one, one.rpartition(".")[0]) if name]
        for name in (url.text, url.target, *map(unquote, ids)):
            if name in self._found:
                return list(self._found[name].values())
        return []


def _digest_of(cells: Sequence[str]) -> int:
    parts = (number_of("\n".join(cells[at::CELLS])) & 0xFFFF for at in range(CELLS))
    return sum(part << 16 * at for at, part in enumerate(parts))


def _above(element: etree._Element, count: int = _MAX_HEIGHT) -> list[etree._Element]:
    return list(islice(element.iterancestors(), count))


def _texts_of(element: etree._Element) -> Iterator[str | bytes]:
    return islice(element.itertext(), 2 * _MAX_ELEMENTS)


def _cells_of(*elements: etree._Element) -> list[str]:
    texts = (text for one in elements for text in (*_texts_of(one), one.tail or ""))
    return [*filter(None, (" ".join(str(text).split()) for text in texts))]


def _path_of(anchor: etree._Element) -> str:
    """Return a link's path in the markup.

    With its column, as a table's row may also link to a brand or an author.
    """
    above = _above(anchor, 2 * _MAX_HEIGHT)
    cell = next((one for one in above[:_MAX_PARTS] if one.tag == "td"), None)
    column = 0 if cell is None else len(list(islice(cell.itersiblings(preceding=True), _COLUMNS)))
    return " ".join([str(column), *(str(one.tag) for one in above)])


def _place_of(row: etree._Element) -> int:
    """Return a row's place.

    The row's own classes are left out: they may say `odd`, or `on-sale`.
    """
    above = _above(row, _CONTAINER_DEPTH)
    names = (
        f"{one.tag}.{one.get('class', '').partition(' ')[0]}" for one in above if one.tag != "body"
    )
    return number_of("".join(c for c in " ".join(names) if not c.isdigit()))


def _row_of(anchor: etree._Element, targets: dict[Any, set[str]], is_alone: bool) -> etree._Element:
    """Return the largest element that holds this link and no other of its kind."""
    row = anchor
    for above in _above(anchor):
        if len(targets[above]) > 1 or above.tag == "body" or (is_alone and row.tag in _BLOCKS):
            break
        if any(at == _MAX_ELEMENTS for at, _ in enumerate(above.iter())):
            break
        row = above
    return row


def _after(row: etree._Element, count: int) -> Iterator[etree._Element]:
    return islice(row.itersiblings("*"), count)


def _spans(places: dict[etree._Element, int]) -> dict[int, int]:
    """Return for each list how many elements after a row's first still belong to it."""
    spans: dict[int, int] = {}
    for row, place in places.items():
        gap = next((at for at, one in enumerate(_after(row, _MAX_PARTS)) if one in places), None)
        if gap is not None:
            spans[place] = min(gap, spans.get(place, gap))
    return spans


def in_html(root: etree._Element, base: str, parse: Callable[[str], Url]) -> Mentions:
    kinds: defaultdict[tuple[str, str], list[tuple[etree._Element, str]]] = defaultdict(list)
    for anchor, _ in zip(root.iter("a"), range(_MAX_LINKS), strict=False):
        if (href := anchor.get("href", "").strip()) and href[0] != "#":
            with suppress(ValueError):
                url = parse(urljoin(base, href))
                kinds[_path_of(anchor), shape_of(url)].append((anchor, url.text))
    mentions = Mentions()
    # lxml walks up to the nearest element that Python holds, each time that it lets go of one.
    held = list(root.iter())  # noqa: F841
    for links in kinds.values():
        targets: defaultdict[Any, set[str]] = defaultdict(set)
        for anchor, target in links:
            for above in _above(anchor):
                if len(targets[above]) < 2:
                    targets[above].add(target)
        is_alone = len({target for _, target in links}) == 1
        rows = {(_row_of(anchor, targets, is_alone), target): anchor for anchor, target in links}
        places = {row: _place_of(row) for row, _ in rows}
        sizes, spans = Counter(places.values()), _spans(places)
        for (row, target), anchor in rows.items():
            place = places[row]
            cells = _cells_of(row, *_after(row, spans.get(place, 0)))
            says_more = len(cells) > sum(bool(str(text).strip()) for text in _texts_of(anchor))
            pictures = islice(row.iter("img"), _MAX_ELEMENTS)
            cells += [one.get("src", "").partition("?")[0] for one in pictures]
            mentions.add(target, Mention(place, _digest_of(cells), says_more, sizes[place]))
    return mentions


def in_xml(root: etree._Element, base: str, parse: Callable[[str], Url]) -> Mentions:
    """Read the rows of XML. An entry of a sitemap or a feed is a row, with its `lastmod`."""
    mentions = Mentions()
    entries = list(root.iter(*(f"{{*}}{name}" for name in _ENTRIES)))[:_MAX_LINKS]
    for entry in entries:
        name = etree.QName(entry).localname
        mention = Mention(number_of(name), _digest_of(_cells_of(entry)), True, len(entries))
        for link in entry.iterchildren("{*}loc", "{*}link"):  # a sitemap's alternates too
            with suppress(ValueError):
                target = urljoin(base, (link.get("href") or link.text or "").strip())
                mentions.add(parse(target).text, mention)
    return mentions


def _lists_in(data: Any) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    stack = [("", data)]
    while stack:
        name, value = stack.pop()
        if isinstance(value, dict):
            stack += value.items()
        elif isinstance(value, list):
            rows = [one for one in value[:_MAX_LINKS] if isinstance(one, dict)]
            yield name, rows
            if len(rows) < _MAX_PARTS:  # so few may be no rows, but hold the lists of them
                stack += [(name, one) for one in rows]


def _fields_of(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in sorted(row.items()):
        if isinstance(value, dict):
            yield from _fields_of(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def in_json(text: str) -> Mentions:
    """Read the rows of JSON.

    An object in a list is a row, known by each value that no other row has in that field.
    """
    mentions = Mentions()
    with suppress(ValueError, RecursionError):
        for name, objects in _lists_in(json.loads(text)):
            rows = [list(_fields_of(one)) for one in objects]
            names = [[(k, str(v)) for k, v in row if isinstance(v, str | int)] for row in rows]
            uses = Counter(field for some in names for field in some)
            for row, some in zip(rows, names, strict=True):
                digest = _digest_of([json.dumps(value, sort_keys=True) for _, value in row])
                for key, value in (field for field in some if uses[field] == 1):
                    mentions.add(
                        value, Mention(number_of(f"{name} {key}"), digest, True, len(rows))
                    )
    return mentions
