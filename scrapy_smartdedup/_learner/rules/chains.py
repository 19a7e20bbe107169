"""Cut a calendar or a growing URL after many empty steps, where no learner parks them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..._bounded import Bounded
from ..._pages.dates import without_stamps
from ..._pages.page import Page
from ..._pages.text import has_digit, wording
from ..._policy.candidate import Candidate, Reply
from ..._policy.context import Context
from ..._policy.decision import DROP, Decision
from ..._policy.rule import TRAPS, Rule
from ..._urls.canonical import Url
from ..._urls.dates import DATE, days_between, is_dated, numbers_of, undated
from ..._urls.shapes import masked
from ..judge import Judge, Verdict
from ..ledger import Ledger
from ..reading import Reading
from .growth import growth_limit, is_loop
from .requests import parks

# A balance that rises every day looks like a visitor counter, so such a chain gets far more room.
_SLIGHT_STEP = 1 / 32
_COUNTER_RISE = 40  # visits by others between two of our own
_PAGES = 2000  # whose place in a chain is remembered
_SITES = 200
_LATE_RANK = 100
_FOLDERS = 3  # a figure that stands in so many top folders belongs to the frame


def calendar_limit(parent: Url, child: Url, limits: Mapping[str, int]) -> int | None:
    """Return how many empty steps may lie behind this link, if it is a step of a calendar."""
    is_step = DATE in undated(parent.target) and DATE in undated(child.target)
    return limits["calendar_steps"] if is_step else None


RULES = (("calendar", calendar_limit), ("growth", growth_limit))


class Step(NamedTuple):
    """Holds where a link stands in a chain.

    It travels with the request, so any worker can go on.
    """

    rule: str
    empty: float  # steps in a row, up to the page that the link is on


def _has_risen(clause: bytes, earlier: set[bytes], most: float) -> bool:
    """Return whether an earlier clause had its words, and one number that was a little lower."""
    new = numbers_of(clause.decode(errors="replace"))
    alike = (one for one in earlier if wording(one) == wording(clause))
    olds = (numbers_of(one.decode(errors="replace")) for one in alike)
    return len(new) == 1 and any(len(old) == 1 and 0 < new[0] - old[0] < most for old in olds)


class _Site:
    """Judges the steps of one site, in this process only. No page is fetched twice for noise."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self._judge = Judge(self._ledger.facts)
        self._last: set[bytes] = set()
        self._last_echo: frozenset[bytes] = frozenset()
        self._rose_on: set[bool] = set()  # steps forward, and steps back
        self._folders: Bounded[bytes, set[str]] = Bounded(_PAGES)  # in which a figure has stood

    def _said(self, url: Url, reading: Reading) -> set[bytes]:
        """Return the page's own clauses, but for dates and the figures that stand all over."""
        said = set(without_stamps(b",".join(reading.own_undated)).split(b",")) - {b""}
        for clause in list(filter(has_digit, said)):
            folders = self._folders.put(wording(clause), self._folders.get(wording(clause), set()))
            if len(folders) >= _FOLDERS:
                said.remove(clause)
            elif not is_dated(url.target):
                folders.add(url.path.split("/")[1][:40])
        return said

    def judge(self, url: Url, page: Page, rule: str, *, is_forward: bool) -> Verdict:
        """Judge a step.

        Nothing brings a cut step back, so any change from the last step counts as data.
        """
        self._ledger.make_room()
        reading = self._judge.read(url, page, page.content)
        said = self._said(url, reading)
        earlier, changed = self._last, said - self._last - self._last_echo
        self._last, self._last_echo = said, reading.echo
        if reading.has_text or page.is_cut_short:
            return Verdict.NEW
        if reading.has_new_labels():
            return Verdict.DATA
        if not changed:
            return Verdict.BLANK
        # Growth branches, so any number of visits may lie between two of its steps.
        most = _COUNTER_RISE if rule == "calendar" else math.inf
        if not all(_has_risen(one, earlier, most) for one in changed):
            return Verdict.DATA
        self._rose_on.add(is_forward)
        # What belongs to a date cannot rise in both directions.
        is_counter = rule == "growth" or len(self._rose_on) == 2
        return Verdict.BLANK if is_counter else Verdict.SLIGHT


class Chains:
    def __init__(self, limits: Mapping[str, int]) -> None:
        self._limits = limits
        self._sites: Bounded[str, _Site] = Bounded(_SITES)
        self._steps: Bounded[str, Step] = Bounded(_PAGES)  # by page, until its links are queued
        self._revived: Bounded[str, bool] = Bounded(_PAGES)

    def follow(self, parent: Url, child: Url) -> Step | Decision | None:
        """Return the step that a link is, or the decision to cut its chain, or None."""
        if parent.origin != child.origin:
            return None
        parent = self._origin_of_step(parent, child)
        for rule, limit_of in RULES:
            if (limit := limit_of(parent, child, self._limits)) is not None:
                step = self._steps.get(parent.text)
                if step is None or step.rule != rule:
                    return Step(rule, 0)
                if step.empty < limit:
                    return step
                pattern = undated(child.target) if rule == "calendar" else _stem(child)
                return Decision(DROP, rule, pattern, int(step.empty))
        return None

    def _origin_of_step(self, parent: Url, child: Url) -> Url:
        """Return the page that a step counts from.

        A sorted listing must not start its folder's chain afresh.
        """
        if parent.pairs and not child.pairs:
            folder = parent.origin + parent.path
            if folder in self._steps and child.text.startswith(folder):
                return parent._replace(text=folder, pairs=[])
        return parent

    def arrive(self, url: Url, parent: Url | None, step: Step, page: Page | None) -> None:
        """Count a step's page. One that could not be read leaves the count as it is."""
        empty = step.empty
        if page:
            site = self._sites.get(url.origin) or self._sites.put(url.origin, _Site())
            days = days_between(parent.target, url.target) if parent else 0
            verdict = site.judge(url, page, step.rule, is_forward=(days or 0) >= 0)
            if step.rule == "growth" and is_loop(url) and verdict < Verdict.NEW:
                verdict = Verdict.COPY  # each round multiplies the pages, so no figure may save it
            if verdict.pays and parent and _kind(parent) != _kind(url):
                self._revived.put(_kind(parent), True)  # a month of bare links, to days with text
            if verdict.pays or self._revived.pop(_kind(url), False):
                empty = 0
            else:
                empty += _SLIGHT_STEP if verdict == Verdict.SLIGHT else 1
        self._steps.put(url.text, Step(step.rule, empty))


class EmptyChains(Rule):
    components = (TRAPS,)
    is_trap = True
    meanings = {
        "calendar": "it lies beyond many empty steps of a calendar ({} steps)",
        "growth": "it lies beyond many empty steps of a growing URL ({} steps)",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._chains = Chains(context.config.trap_limits)

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.waiting is not None and not parks(context)

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        if not candidate.parent or candidate.redirects:
            return None
        step = self._chains.follow(candidate.parent, candidate.url)
        if isinstance(step, Decision):  # the way back is a mere duplicate
            return None if candidate.max_age is None and self._context.is_seen(candidate) else step
        if step:
            candidate.note = candidate.note._replace(step=list(step))
            # An empty step waits for the pages it links to, which may show that it was not in vain.
            candidate.rank = _LATE_RANK if step.empty else 0
        return None

    def on_response(self, candidate: Candidate, reply: Reply) -> None:
        if reply.is_evidence and candidate.note.step:
            self._chains.arrive(
                candidate.url, candidate.parent, Step(*candidate.note.step[:2]), reply.page
            )


def _kind(url: Url) -> str:
    """Return the kind of a step.

    A month and a day may share a template, but not their count of numbers.
    """
    return f"{url.origin}{undated(url.target)} {masked(url.target).count('#')}"


def _stem(url: Url) -> str:
    if url.pairs:
        return f"/**?{masked(next(name for name, _ in url.pairs))}=*&**"
    return masked("/".join(url.path.split("/")[:2])) + "/**"
