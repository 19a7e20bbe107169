"""The evidence of all sites: a judge for each, the mirrors between them, and the user's rules."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from .._bounded import Bounded
from .._decision import PARK, Decision
from .._stores.base import Journal
from .._stores.learners import Learners
from .._text.reading import Page
from .._urls.cache import CachedParser
from .._urls.canonical import Url
from .judge import Judge
from .ledger import Ledger
from .links import Link
from .mirrors import Mirrors
from .pupil import Outcome, Pupil
from .rules import Rule
from .shapes import Shape, shape_of
from .survey import Survey

_TWIN_RULES = ("mirror", "default_document")


class SiteEvidence:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.judge = Judge(survey)
        self.pupil = Pupil(survey)
        ledger = self.ledger = survey.ledger
        self.drain, self.absorb, self.snapshot = ledger.drain, ledger.absorb, ledger.snapshot

    @property
    def size(self) -> int:
        return self.ledger.size + self.pupil.size


class Evidence:
    def __init__(
        self, parser: CachedParser, journal: Journal | None = None, rules: Iterable[Rule] = ()
    ) -> None:
        self._parse = parser.parse
        self._shapes: Bounded[str, Shape] = Bounded(10_000)
        self._on_their_way: Bounded[str, None] = Bounded(1000)
        self._journalled = journal is not None
        self.sites = Learners(self._new_site, journal)
        self._mirrors = Mirrors(lambda url: self.of(url).ledger)
        self._rules: defaultdict[str, list[tuple[Rule, re.Pattern[str]]]] = defaultdict(list)
        for rule in sorted(rules, key=lambda rule: rule.verb != "keep"):
            self._rules[rule.site].append((rule, re.compile(rule.regex())))

    def _new_site(self, _: str) -> SiteEvidence:
        return SiteEvidence(Survey(Ledger(journalled=self._journalled), self._shape, self._parse))

    def _shape(self, url: Url) -> Shape:
        return self._shapes.get(url.text) or self._shapes.put(url.text, shape_of(url))

    def of(self, url: Url) -> SiteEvidence:
        return self.sites[url.netloc]

    def objection(self, link: Link, *, may_defer: bool = False) -> Decision | None:
        if link.parent is None or self.of(link.url).survey.is_insisted_on(link.url):
            return None
        for rule, regex in self._rules.get(link.url.netloc, ()):
            if rule.callback in ("", link.callback) and regex.search(link.url.text):
                return None if rule.verb == "keep" else Decision(PARK, "rules", rule.pattern)
        for address, name, pattern in self._mirrors.twins(link.url):
            twin = self._parse(address)
            if address in self._on_their_way or self.of(twin).survey.has_answered(twin):
                return Decision(PARK, name, pattern)
        return self.of(link.url).judge.objection(link, may_defer=may_defer)

    def fetching(self, url: Url) -> None:
        self._on_their_way.put(url.text, None)

    def failed(self, url: Url) -> None:
        self._on_their_way.pop(url.text, None)

    def observe(
        self, link: Link, final: Url, page: Page, status: int, *, by_items: bool = False
    ) -> Outcome:
        """`final` is where the link's redirects, if any, ended."""
        self._on_their_way.pop(link.url.text, None)
        site = self.of(link.url)
        outcome = site.pupil.observe(link, page, status, final=final, by_items=by_items)
        if status == 200:
            self._mirrors.observe(final, page)
        return outcome

    def probes(self, parked: Sequence[tuple[Link, Decision]], stride: int = 1) -> list[int]:
        """Which of one site's parked links to fetch anyway. Each stands for `stride` links."""
        if not parked:
            return []
        site = self.of(parked[0][0].url)
        barren = [at for at, (_, why) in enumerate(parked) if why.rule == "barren"]
        chosen = [barren[at] for at in site.judge.probes([parked[at] for at in barren], stride)]
        twins = [at for at, (_, why) in enumerate(parked) if why.rule in _TWIN_RULES]
        probes = site.ledger.record("twins").probes
        if probes < (len(twins) * stride).bit_length() // 2:
            site.ledger.step("probe", "twins")
            chosen.append(twins[(probes * 7919 + len(twins) // 2) % len(twins)])
        return chosen
