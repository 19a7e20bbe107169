"""Follow chains of links, and cut one only after many empty steps in a row.

A step is empty if it has no text that the step before lacked, dates aside, and no new link that
leads out of the chain.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urljoin

from .._bounded import Bounded
from .._decision import DROP, Decision
from .._text import noise
from .._text.facts import fact
from .._text.reading import Page, clauses_of, wording_of
from .._urls.canonical import Url
from .._urls.dates import DATE, undated
from .._urls.masks import masked
from .calendar import calendar_limit, template
from .growth import growth_limit, insertion

RULES = (("calendar", calendar_limit), ("growth", growth_limit))
_COUNTER_STEP = 40
MAX_FACTS = 2000  # of one page; a longer page is known by one fact for the whole


class Step(NamedTuple):
    """Where a link stands in a chain. It travels with the request, so any worker can go on."""

    rule: str
    empty: int  # steps in a row, up to the page that the link is on
    said: str  # what that page said


def _facts(said: str) -> set[bytes]:
    data = b64decode(said)
    return {data[at : at + 4] for at in range(0, len(data), 4)}


class Chains:
    def __init__(self, limits: Mapping[str, int]) -> None:
        self._limits = limits
        self._steps: Bounded[str, Step] = Bounded(2000)  # by page, until its links are queued
        self._latest: Bounded[str, str] = Bounded(2000)  # what the last page of a kind said
        self._revived: Bounded[str, bool] = Bounded(2000)

    def follow(self, parent: Url, child: Url) -> Step | Decision | None:
        if parent.origin != child.origin:
            return None
        bare = parent.origin + parent.path
        if parent.pairs and bare in self._steps and not child.pairs and child.text.startswith(bare):
            # A sorted listing must not start its folder's chain afresh.
            parent = parent._replace(text=bare, pairs=[])
        for rule, limit_of in RULES:
            if (limit := limit_of(parent, child, self._limits)) is not None:
                step = self._steps.get(parent.text)
                if step is None or step.rule != rule:
                    return Step(rule, 0, "")
                if step.empty < limit:
                    return step
                pattern = template(child.target) if rule == "calendar" else _stem(child)
                return Decision(DROP, rule, pattern, step.empty)
        return None

    def begin_anew(self, url: Url) -> None:
        """The page is known to have a whole new text, which spares reading it again."""
        self._steps.pop(url.text, None)

    def arrive(self, url: Url, parent: Url | None, step: Step, page: Page | None) -> None:
        if page is None:
            self._steps.put(url.text, step)
            return
        spellings = list(_statements(url, page, step.rule))
        facts = {key for keys in spellings for key in keys}
        facts.update(_next_counts(page) if step.rule == "calendar" else ())
        if len(facts) > MAX_FACTS:
            spellings = [(fact(b"".join(sorted(keys[-1] for keys in spellings))),)]
            facts = set(spellings[0])
        before, is_revived = _facts(step.said), False
        if step.rule == "growth" and len(facts | before) <= MAX_FACTS:
            facts |= before  # a link to a folder above leads round by way of several pages
        said = b64encode(b"".join(sorted(facts))).decode()
        kind = _kind(url)
        if step.rule == "calendar":
            # A day differs from its month in any case, so it is also held against another day.
            before |= _facts(self._latest.get(kind, ""))
            is_revived = self._revived.pop(kind, False)
        is_empty = bool(before) and all(not before.isdisjoint(keys) for keys in spellings)
        if step.rule == "calendar" and parent:
            above = _kind(parent)
            if not is_empty and above != kind and kind in self._latest:
                self._revived.put(above, True)  # a month of bare links, to days that have text
            self._latest.put(kind, said)
        empty = step.empty + 1 if is_empty and not is_revived else 0
        self._steps.put(url.text, Step(step.rule, empty, said or "AAAAAA=="))


def _kind(url: Url) -> str:
    """A month and a day may share a template, but not their count of numbers."""
    return f"{url.origin}{template(url.target)} {masked(url.target).count('#')}"


def _stem(url: Url) -> str:
    if url.pairs:
        return f"/**?{masked(url.pairs[0][0])}=*&**"
    return masked("/".join(url.path.split("/")[:2])) + "/**"


def _next_counts(page: Page) -> Iterator[bytes]:
    """A lone number that has only risen a little by the next step is a counter, and no news."""
    lone = [
        (w, r[0])
        for w, r in page.numbers.items()
        if len(r) == 1 and r[0].isdigit() and len(r[0]) < 10
    ]
    for wording, reading in lone[:8]:
        for rise in range(1, _COUNTER_STEP):
            yield fact(b"%s %d" % (wording, int(reading) + rise))


def _is_date(wording: bytes, reading: bytes) -> bool:
    """The name of a month in another language is known by the year beside it."""
    return noise.is_date(wording, reading) or (b" " not in wording and noise.is_year(reading))


def _statements(url: Url, page: Page, rule: str) -> Iterator[tuple[bytes, ...]]:
    """Each thing that the page says, in its spellings with and without echoes of the URL."""
    echo = noise.echo_of(url.target)
    texts = {c for c in page.clauses if not any(_is_date(c, n) for n in page.numbers.get(c, ()))}
    texts |= {clause for clause in page.clauses if clause.count(b" ") > 2}
    for target, label in page.links:
        try:
            address = urljoin(url.text, target).partition("#")[0]
        except ValueError:
            continue
        has_query = bool(url.pairs) and all("=".join(pair) in address for pair in url.pairs[:50])
        is_deeper = has_query or bool(insertion(url.text, address))
        plain = undated(target.partition("#")[0])
        if not (is_deeper and "?" in address) and DATE not in plain:
            texts.update(wording_of(clause)[0] for clause in clauses_of(label))
        if not is_deeper:
            texts.add(b" ".join(clauses_of(plain.replace("%2F", "/"))))
    for wording, readings in page.numbers.items() if rule == "calendar" else ():
        if not (len(readings) == 1 and noise.sounds_like_counter(wording)):
            for reading in readings:
                is_day = wording.endswith(b":") and len(readings) > 6 and len(reading) <= 2
                if not (is_day or _is_date(wording, reading) or noise.is_id(reading)):
                    texts.add(wording + b" " + reading)
    for text in texts | page.media:
        if core := text if text in page.media else noise.without(text, echo):
            yield fact(text), fact(core)
