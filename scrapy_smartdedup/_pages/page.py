"""Find what a response says, and in which place of its markup it says it."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast
from zlib import crc32

from lxml import etree

from .._bounded import Bounded
from .dates import is_day
from .text import BREAK, as_word, cut, without_digits

MAX_BYTES = 5_000_000  # of one body; what is longer is not read, and so is never dry
MAX_CLAUSES = 50_000
MAX_LINKS = 20_000
_MAX_DATA = 20_000  # bytes of attributes in one place

_INLINE = frozenset(
    "abbr b code del em font i ins mark small span strong sub sup time tt u".split()
)
_UNSEEN = frozenset(["style", "textarea", "select", "template"])
_MEDIA = frozenset(["img", "video", "audio", "source", "embed", "iframe"])
_SPECIAL = _UNSEEN | _MEDIA | {"a", "area", "base", "form", "input", "link", "meta", "script"}
_NAMED_BY_ID = frozenset(["div", "ul", "table", "nav", "aside", "form"])
_PLAIN_DEPTH = 3  # tags without a class that tell places apart; deeper ones share a place
_FILE = 0  # the place of what is known only by its hash
_JSON_START = re.compile(r"[=(,]\s{0,9}(?=[\[{])|^\s*(?=[\[{])|JSON\.parse\((?=\")")
_JSON_TRIES = 8  # in one script, as a failed try may read to its end
_PHRASE = re.compile(r""": ?(["'])([^"'<>{}=\\\n ]{1,80} [^"'<>{}=\\\n]{1,2000})\1""")
_CELLS = str.maketrans(BREAK + "\t,", " \n\n")  # plain text is often a table
_DATA_ATTRIBUTES = frozenset(["content", "value", "datetime", "title", "aria-label"])
_ASSIGNED = re.compile(r"\b(\w{1,40}) ?= ?[\"']?(-?\d[\d.]{0,20})[\"']? ?(?:[;,\n]|$)")
_BACKGROUND = re.compile(r"url\(([^)]{1,2000})")


class Anchor(NamedTuple):
    place: int
    label: str


@dataclass(slots=True)
class Page:
    """Holds a page's text by place.

    A place is a hash of the tags and classes around a text, the same on pages of one design.
    """

    texts: dict[int, bytes] = field(default_factory=dict)  # clauses by place
    data: dict[int, bytes] = field(default_factory=dict)  # the same, of attributes and variables
    link_places: set[int] = field(default_factory=set)  # whose texts are the labels of links
    anchors: dict[str, Anchor] = field(default_factory=dict)  # by `href`, as written
    base: str = ""
    canonical: str = ""
    details: dict[int, bytes] = field(default_factory=dict)  # options and variables, if exact
    lines: dict[int, str] = field(default_factory=dict)  # all of those as written, if exact
    is_noindex: bool = False
    asks_password: bool = False
    has_form: bool = False  # that is sent by POST
    is_cut_short: bool = False

    @property
    def content(self) -> dict[int, bytes]:
        """Return its text and its data together."""
        return {**self.texts, **self.data} if self.data else self.texts


class _Place:
    """Holds the two nearest named elements, and the plain tags below them."""

    __slots__ = ("key", "names", "tags")

    def __init__(self, names: tuple[str, ...] = (), tags: tuple[str, ...] = ()) -> None:
        self.names, self.tags = names, tags
        self.key = crc32(" ".join(names + tags).encode(errors="replace"))

    def within(self, tag: str, name: str | None) -> _Place:
        if tag in ("html", "body"):
            return self
        if name:
            first = re.sub(r"\d+", "", name[:60].strip().partition(" ")[0])
            return _Place((*self.names[-1:], f"{tag}.{first}"), ())
        return _Place(self.names, (*self.tags, tag)[:_PLAIN_DEPTH])


_TOP = _Place()
_places: Bounded[tuple[int, Any, str | None], _Place] = Bounded(20_000)


def _within(outer: _Place, tag: str, name: str | None = None) -> _Place:
    key = outer.key, tag, name and name[:60]
    return _places.get(key) or _places.put(key, outer.within(tag[:60], name))


class _Reader:
    def __init__(self, *, is_exact: bool) -> None:
        self.page = Page()
        self._is_exact = is_exact
        self._details: defaultdict[int, list[str]] = defaultdict(list)
        self.said: defaultdict[int, list[str]] = defaultdict(list)
        self._data: defaultdict[int, list[str]] = defaultdict(list)
        self._rivals: dict[str, dict[str, Anchor]] = {}  # links to one page, by their label

    def markup(self, root: etree._Element) -> None:
        """Walk the tree with a stack of our own, as markup nests deeper than Python's calls may."""
        said, known = self.said, _places.get
        place, line = _TOP, said[_TOP.key]
        children, stack = iter([root]), []
        while True:
            for element in children:
                tag, inner, into = element.tag, None, line
                if tag.__class__ is str:
                    get, attributes = element.get, element.keys()
                    name = get("class") if attributes else None
                    is_plain = len(attributes) == (name is not None)
                    name = name or (get("id") if tag in _NAMED_BY_ID else None)
                    inner = known((place.key, tag, name)) or _within(place, tag, name)
                    if not is_plain and tag != "a":
                        self._attributes(element, inner)
                    if tag in _SPECIAL and self._is_read_whole(element, inner):
                        inner = None
                        line.append("\n")
                    elif tag not in _INLINE:
                        line.append("\n")
                        into = said[inner.key]
                        into.append("\n")
                        if not is_plain and (found := _BACKGROUND.search(get("style", ""))):
                            self._picture(_within(inner, "img"), found[1])
                if inner:
                    if text := element.text:
                        into.append(text.replace("\n", " ") if tag != "pre" else text)
                    if len(element):
                        stack.append((children, place, line, element))
                        children, place, line = iter(element), inner, into
                        break
                if tail := element.tail:
                    line += ("\n" * (tag not in _INLINE), tail.replace("\n", " "))
            else:
                if not stack:
                    return
                children, place, line, element = stack.pop()
                if tail := element.tail:
                    line += ("\n" * (element.tag not in _INLINE), tail.replace("\n", " "))

    def _attributes(self, element: etree._Element, place: _Place) -> None:
        """Read those that carry data. A hidden field holds a token, and a URL echoes the page's."""
        get = element.get
        if get("type") == "hidden" or (element.tag == "meta" and get("name")):
            return
        for name, value in cast("list[tuple[str, str]]", element.items()):
            if name in _DATA_ATTRIBUTES or name.startswith("data-"):
                is_address = value.startswith(("/", "?", "http:", "https:"))
                if not is_address:
                    self._data[_within(place, "@" + name).key] += ("\n", value)

    def _is_read_whole(self, element: etree._Element, place: _Place) -> bool:
        tag, get, page = element.tag, element.get, self.page
        if tag in ("a", "area"):
            href = get("href")
            if not href or href[0] == "#":
                return False
            self._anchor(element, href, place)
        elif tag == "script":
            if "{" in (code := element.text or "") or "json" in get("type", ""):
                self._script(place, code)
                if self._is_exact:
                    self._details[_within(place, "var").key] += _assignments(code)
            else:
                self._data[_within(place, "=").key] += _assignments(code)
        elif tag in ("select", "textarea") and self._is_exact:
            for one in element.iter("option", "textarea"):
                state = " ".join(one.get(name, "-") for name in ("value", "selected", "disabled"))
                self._details[_within(place, "option").key] += ("\n", one.text or "", " ", state)
        elif tag in _MEDIA:
            if get("width") not in ("0", "1", "2"):  # those count visitors
                self._picture(place, get("data-src") or get("src") or get("srcset") or "")
            return False
        elif tag == "form":
            page.has_form |= get("method", "").lower() == "post"
            return False
        elif tag == "input":
            page.asks_password |= get("type") == "password"
        elif tag == "meta":
            page.is_noindex |= get("name") == "robots" and "noindex" in get("content", "").lower()
        elif tag == "base":
            page.base = page.base or get("href", "")
        elif tag == "link" and get("rel") == "canonical":
            page.canonical = page.canonical or get("href", "")
        return tag != "link"  # which holds text in a feed

    def _anchor(self, element: etree._Element, href: str, place: _Place) -> None:
        label = element.text or ""
        if len(element):
            label = etree.tostring(element, method="text", encoding="unicode", with_tail=False)
            for picture in element.iter("img"):
                self._is_read_whole(picture, _within(place, "img"))
                label = label.strip() or picture.get("alt", "")
        label = label.strip()
        self.said[place.key] += ("\n", label)
        self.page.link_places.add(place.key)
        if label[-1:].isdigit() and is_day(label):  # a day names nothing, whatever its month
            label = ""
        anchors, anchor = self.page.anchors, Anchor(place.key, label)
        if (earlier := anchors.get(href)) is None:
            if len(anchors) < MAX_LINKS:
                anchors[href] = anchor
            else:
                self.cut_short(href.encode(errors="replace"))
        elif label != earlier.label:
            self._rivals.setdefault(href, {earlier.label: earlier}).setdefault(label, anchor)

    def _choose_titles(self) -> None:
        """Choose each link's label.

        Of several links to one page, its title is the longest label that no other page has.
        """
        anchors = self.page.anchors
        uses = Counter(
            words
            for href, one in anchors.items()
            for words in set(map(without_digits, self._rivals.get(href) or [one.label]))
        )

        def merit(anchor: Anchor) -> tuple[bool, int]:
            words = without_digits(anchor.label)
            return uses[words] == 1 and any(map(str.isalpha, words)), len(anchor.label)

        for href, rivals in self._rivals.items():
            anchors[href] = max(rivals.values(), key=merit)

    def _picture(self, place: _Place, address: str) -> None:
        # A query may pick the picture or only defeat caches, so it has a place of its own.
        path, _, query = address.encode(errors="replace").partition(b"?")
        self.said[place.key] += ("\n", as_word(path), "\n")
        if query:
            self.said[_within(place, "?").key] += ("\n", as_word(query))

    def _script(self, place: _Place, code: str) -> None:
        """Read a script.

        Code is full of one-time tokens, so only JSON counts, or else whole phrases.
        """
        position, has_json = 0, False
        for _ in range(_JSON_TRIES):
            if not (start := _JSON_START.search(code, position)):
                break
            try:
                data, position = json.JSONDecoder().raw_decode(code, start.end())
                data = json.loads(data) if isinstance(data, str) else data
            except (ValueError, RecursionError):
                position = start.end() + 1
            else:
                has_json |= bool(data)
                self.data(place, data, code)
        if not has_json:
            self.said[place.key] += [f"\n{phrase}" for _, phrase in _PHRASE.findall(code)]

    def data(self, outer: _Place, data: Any, whole: str) -> None:
        """Read JSON.

        Each value stands in the place of its key. `whole` is the text that it was read from.
        """
        stack = [("", data)]
        for _ in range(MAX_CLAUSES):
            if not stack:
                return
            key, value = stack.pop()
            if isinstance(value, dict):
                stack += value.items()
            elif isinstance(value, list) and not all(type(one) in (int, float) for one in value):
                stack += [(key, one) for one in value]
            else:
                text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
                if text.startswith(("/", "?", "http://", "https://")):  # it may hold a cursor
                    text = f"0a{crc32(text.encode(errors='replace')):08x}"
                line = text if isinstance(value, str) else f"{key} {text}"
                self.said[_within(outer, "key", key).key] += ("\n", line.replace(BREAK, " "))
        if stack:
            self.cut_short(whole.encode(errors="replace"))

    def cut_short(self, rest: bytes) -> None:
        """Stop reading.

        What is not read counts as a file, so that the page cannot pass for a known one.
        """
        self.page.is_cut_short = True
        self.said[_FILE] = [as_word("".join(self.said[_FILE]).encode() + rest)]

    def finish(self) -> Page:
        page = self.page
        if self._rivals:
            self._choose_titles()
        page.texts, page.data = _clauses(self.said), _clauses(self._data)
        page.data = {place: text[:_MAX_DATA] for place, text in page.data.items()}
        if sum(text.count(b",") for text in page.texts.values()) >= MAX_CLAUSES - len(page.texts):
            self._keep_to_limit()
        if self._is_exact:
            page.details = _clauses(self._details)
            lines = {**self.said, **self._data, **self._details}
            page.lines = {place: "".join(line) for place, line in lines.items()}
        return page

    def _keep_to_limit(self) -> None:
        room, rest, texts = MAX_CLAUSES, [], self.page.texts
        for place, text in list(texts.items()):
            clauses = [*filter(None, text.split(b","))]
            texts[place] = b",".join(clauses[:room])
            rest.append(b",".join(clauses[room:]))
            room = max(room - len(clauses), 0)
        if any(rest):
            self.page.is_cut_short = True
            texts[_FILE] = as_word(b",".join(rest)).encode()


def _assignments(code: str) -> list[str]:
    return [f"\n{name} {number}" for name, number in _ASSIGNED.findall(code)]


def _clauses(lines: dict[int, list[str]]) -> dict[int, bytes]:
    """Cut the text of all places in one pass, which is much quicker than one by one."""
    whole = cut(f"\n{BREAK}\n".join(["".join(line) for line in lines.values()]))
    texts = [text.strip(b", ") for text in whole.split(BREAK.encode())]
    return {place: text for place, text in zip(lines, texts, strict=False) if text}


def read_markup(root: etree._Element, *, is_exact: bool = False) -> Page | None:
    """Read a tree, and leave it as it is. Return None if it is nested too deep."""
    # At its own limit the parser gives up on the rest of the page, and only its log says so.
    errors = getattr(root.getroottree().parser, "error_log", None)
    if errors and "depth" in errors[-1].message:
        return None
    reader = _Reader(is_exact=is_exact)
    try:
        reader.markup(root)
    except (UnicodeError, etree.SerialisationError):  # libxml2 let through what is not text
        return None
    return reader.finish()


def read_text(text: str, *, is_exact: bool = False) -> Page:
    """Read JSON, or any other text."""
    reader = _Reader(is_exact=is_exact)
    try:
        data = json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        data = None
    if data is None:
        reader.said[_TOP.key].append(text.translate(_CELLS))
    else:
        reader.data(_TOP, data, text)
    return reader.finish()


def read_binary(body: bytes) -> Page:
    return Page({_FILE: as_word(body).encode()})
