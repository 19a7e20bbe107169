"""Follow chains of links, and cut one only after many empty steps in a row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._adaptive.page import Page
from .._bounded import Bounded
from .._decision import DROP, Decision
from .._urls.canonical import Url
from .._urls.masks import masked
from .calendar import calendar_limit, template
from .growth import growth_limit
from .news import Arrival, News, NewsReader, Said, said_by

RULES = (("calendar", calendar_limit), ("growth", growth_limit))
# A balance that rises every day looks like a visitor counter, so such a chain gets far more room.
_DOUBTFUL_STEP = 1 / 32
_PAGES = 1000  # that are remembered, at up to 60 kB each and mostly at a few
_UNREAD = 128  # pages whose callbacks may be running; one that is forgotten starts a chain afresh


class Step(NamedTuple):
    """Where a link stands in a chain. It travels with the request, so any worker can go on."""

    rule: str
    empty: float  # steps in a row, up to the page that the link is on
    unused: str = ""  # version 1 stored what that page said


class Chains:
    def __init__(self, limits: Mapping[str, int]) -> None:
        self._limits = limits
        self._reader = NewsReader()
        self._steps: Bounded[str, Step] = Bounded(2000)  # by page, until its links are queued
        self._said: Bounded[str, tuple[str, Said]] = Bounded(_PAGES)  # by page, with its kind
        self._latest: Bounded[str, Said] = Bounded(_PAGES)  # by kind
        self._unread: Bounded[str, tuple[Url | None, Step, Page]] = Bounded(_UNREAD)
        self._sections: Bounded[tuple[str, str], None] = Bounded(2000)
        self._revived: Bounded[str, bool] = Bounded(2000)

    def follow(self, parent: Url, child: Url) -> Step | Decision | None:
        """The step that a link is, or the decision to cut its chain. None for an ordinary link."""
        if parent.origin != child.origin:
            return None
        parent = self._origin_of_step(parent, child)
        for rule, limit_of in RULES:
            if (limit := limit_of(parent, child, self._limits)) is not None:
                if unread := self._unread.pop(parent.text, None):
                    self._count(parent, *unread)
                step = self._steps.get(parent.text)
                if step is None or step.rule != rule:
                    return Step(rule, 0)
                if step.empty < limit:
                    return step
                pattern = template(child.target) if rule == "calendar" else _stem(child)
                return Decision(DROP, rule, pattern, int(step.empty))
        return None

    def _origin_of_step(self, parent: Url, child: Url) -> Url:
        """A sorted listing must not start its folder's chain afresh."""
        if parent.pairs and not child.pairs:
            folder = parent.origin + parent.path
            if folder in self._steps and child.text.startswith(folder):
                return parent._replace(text=folder, pairs=[])
        return parent

    def arrive(self, url: Url, parent: Url | None, step: Step, page: Page | None) -> None:
        """A step's page has come. One that could not be read leaves the count as it is."""
        self._steps.put(url.text, Step(step.rule, 0 if page else step.empty))
        if page is None:
            return
        # Most links into a folder are steps of growth, and few of their pages lead to another. So
        # they are read when one does. One page of each section is read to learn the site's frame.
        section = url.origin, url.path.split("/")[1][:40]
        if step.rule == "growth" and section in self._sections:
            self._unread.put(url.text, (parent, step, page))
        else:
            self._sections.put(section, None)
            self._count(url, parent, step, page)

    def _count(self, url: Url, parent: Url | None, step: Step, page: Page) -> None:
        news = self._news(url, parent and self._origin_of_step(parent, url), step.rule, page)
        added = {News.NONE: 1, News.DOUBTFUL: _DOUBTFUL_STEP}.get(news)
        self._steps.put(url.text, Step(step.rule, step.empty + added if added else 0))

    def _news(self, url: Url, parent: Url | None, rule: str, page: Page) -> News:
        is_dated = rule == "calendar"
        kind = _kind(url) if is_dated else url.origin
        above, earlier = self._said.get(parent.text if parent else "", ("", None))
        before = [earlier] if earlier else []
        # A day differs from its month in any case, so it is also held against another day. That
        # other page also stands in for a step that another worker has read.
        is_compared = kind in self._latest and (above != kind if is_dated else not earlier)
        if is_compared:
            before.append(self._latest[kind])
        said = said_by(page, is_dated)
        news = self._reader.news(Arrival(url, parent, is_dated, page, said, before))
        if not is_dated and earlier:
            said = said.after(earlier)  # a link to a folder above leads round by several pages
        self._said.put(url.text, (kind, said))
        self._latest.put(kind, said)
        if is_dated and parent and news == News.SOME and is_compared and _kind(parent) != kind:
            self._revived.put(_kind(parent), True)  # a month of bare links, to days that have text
        return News.SOME if self._revived.pop(kind, False) else news


def _kind(url: Url) -> str:
    """A month and a day may share a template, but not their count of numbers."""
    return f"{url.origin}{template(url.target)} {masked(url.target).count('#')}"


def _stem(url: Url) -> str:
    if url.pairs:
        return f"/**?{masked(url.pairs[0][0])}=*&**"
    return masked("/".join(url.path.split("/")[:2])) + "/**"
