"""Ways in which real sites differ while their structure stays the same.

A disguise changes how a site spells its URLs, which language it speaks or what stands around its
content. The items and the links between pages stay, so a crawl should cost about the same and
lose nothing.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable
from string import ascii_lowercase, digits
from urllib.parse import parse_qsl, quote
from zlib import crc32

from lxml import etree, html

from realsites.prose import Prose

# Letters that stand alone: not an escape, an entity, a JSON literal, or part of a hash or a number.
WORD = re.compile(r"(?<![\w%&\\])(?!(?:true|false|null)\b)[A-Za-z]+(?![A-Za-z0-9])")
_URL_WORD = re.compile(r"%[0-9A-Fa-f]{2}|[A-Za-z0-9]+")


class Disguise:
    """Changes nothing."""

    words: Callable[[str], str] | None = None  # rewrites what a reader sees

    def link(self, target: str, page: str, position: int) -> str:
        """How `page` spells its link to `target`. Both are a path with its query."""
        return target

    def dress(self, body: html.HtmlElement, items: list[tuple[str, str]]) -> None:
        """Add to a page. `items` has the target and label of each link to an item so far."""


def cipher(alphabet: str) -> Callable[[str], str]:
    table = str.maketrans(ascii_lowercase + ascii_lowercase.upper(), alphabet + alphabet.upper())
    return lambda word: word.translate(table)


class Foreign(Disguise):
    """Another language in Latin letters, in the text and the URLs alike."""

    spell = staticmethod(cipher("ocdfiglhujkmnpaqrstvewxbyz"))

    def words(self, text: str) -> str:
        return WORD.sub(lambda found: self.spell(found[0]), text)

    def link(self, target: str, page: str, position: int) -> str:
        return _URL_WORD.sub(lambda w: self.spell(w[0]) if w[0].isalpha() else w[0], target)


class Cyrillic(Disguise):
    """Another script, with URLs that stay in Latin letters and so no longer echo the text."""

    spell = staticmethod(cipher("абцдефгхижклмнопщрстувшчыз"))

    def words(self, text: str) -> str:
        return WORD.sub(lambda found: self.spell(found[0]), text)


class Pathy(Disguise):
    """Parameters as path segments: `/list?sort=up` is `/list/sort/up`."""

    def link(self, target: str, page: str, position: int) -> str:
        path, _, query = target.partition("?")
        pairs = parse_qsl(query.replace(";", "&"), keep_blank_values=True)
        parts = [quote(part, safe=":") or "-" for pair in pairs for part in pair]
        return "/".join([path.rstrip("/"), *parts]) if parts else path


class Tracked(Disguise):
    """Each link says where it stood, in a parameter that the server ignores."""

    def link(self, target: str, page: str, position: int) -> str:
        place = crc32(page.partition("?")[0].encode()) % 97
        return f"{target}{'&' if '?' in target else '?'}via=b{place}.{position}"


class Placed(Disguise):
    """Each link ends in a path segment that says where it stood, and that the server ignores."""

    def link(self, target: str, page: str, position: int) -> str:
        path, mark, query = target.partition("?")
        place = crc32(page.partition("?")[0].encode()) % 97
        return f"{path.rstrip('/')}/ref=b{place}_{position}{mark}{query}"


class Widgets(Disguise):
    """A side column that is drawn afresh for each answer."""

    def __init__(self) -> None:
        self._random = random.Random(5)
        prose = Prose(55)
        self._remarks = [prose.sentence() for _ in range(2000)]

    def dress(self, body: html.HtmlElement, items: list[tuple[str, str]]) -> None:
        pick = self._random
        aside = html.fragment_fromstring(
            f'<div class="c7"><h3>You may also like</h3><ul></ul>'
            f'<img src="/promo/{pick.getrandbits(48):x}.jpg" width="300">'
            f"<h3>Our readers say</h3><blockquote>{pick.choice(self._remarks)}</blockquote>"
            f"<p>{pick.randrange(2, 900)} people are looking at this</p></div>"
        )
        for target, label in pick.sample(items, min(4, len(items))):
            row = html.fragment_fromstring("<li><a></a></li>")
            row[0].set("href", target)
            row[0].text = label
            aside[1].append(row)
        body.append(aside)


class Tokens(Disguise):
    """Each answer puts a fresh token in all its links, as a server without cookies does."""

    def __init__(self) -> None:
        self._random = random.Random(6)
        self._token = "0"

    def dress(self, body: html.HtmlElement, items: list[tuple[str, str]]) -> None:
        self._token = "".join(self._random.choices(ascii_lowercase + digits, k=14))

    def link(self, target: str, page: str, position: int) -> str:
        return f"{target}{'&' if '?' in target else '?'}zk={self._token}"


class Classless(Disguise):
    """Markup with no class and no id, as on sites written by hand."""

    def dress(self, body: html.HtmlElement, items: list[tuple[str, str]]) -> None:
        etree.strip_attributes(body, "class", "id")


class Ticker(Disguise):
    """A bar with a clock, a count of visitors, and a headline that changes now and then."""

    def __init__(self) -> None:
        self._prose, self._answers, self._headline = Prose(56), 0, ""

    def dress(self, body: html.HtmlElement, items: list[tuple[str, str]]) -> None:
        if self._answers % 25 == 0:
            self._headline = self._prose.paragraph(2)
        self._answers += 1
        minutes, seconds = divmod(self._answers, 60)
        bar = (
            f'<header class="t2"><span>9:{minutes % 60:02}:{seconds:02}</span>'
            f"<p>{self._headline}</p><div>Visitor {4000 + 3 * self._answers}</div></header>"
        )
        body.insert(0, html.fragment_fromstring(bar))


_ALL = Foreign, Cyrillic, Pathy, Tracked, Placed, Widgets, Tokens, Classless, Ticker
BUNDLED = {kind.__name__.lower(): kind for kind in _ALL}
