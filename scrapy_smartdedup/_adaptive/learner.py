"""The learner of all sites: what the crawl tells it, and what the crawl asks of it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple
from zlib import crc32

from .._decision import DUPLICATE, PARK, Decision
from .._stores.base import Journal
from .._stores.site_cache import SiteCache
from .._urls.canonical import Url
from .audit import Audit
from .kinds import FEW, MAX_PENDING, place_of
from .ledger import TOPIC, Table, url_key
from .links import BELOW, COMPOSED, NEXT, UNTITLED, Link, Position
from .mirrors import Mirrors
from .noise import Texts
from .page import Page
from .rules import Rule
from .site import Observation, Options, Site
from .verdicts import FRUITFUL, REVISIT
from .walls import WALL, WALLED

__all__ = ["WALL", "WALLED", "Audit", "Learner", "Observation", "Review"]

DEFERRED = "deferred"  # the kind of what waits for answers that are on their way
_PARKED, _OWED, _WANTED, _REPLACED = 1, 2, 3, 4  # what has become of a URL that is not fetched
RULE, TWIN = "rule ", "twin "  # lead the kinds of what a rule file and a mirror have parked
_UNJUDGED = -1
RULE_REFUTED = 2  # samples that paid; the first page of any kind brings the words of its frame


class Review(NamedTuple):
    release: list[str]  # kinds whose requests all go back to the queue
    samples: list[str]  # kinds, of which one random request is fetched for each mention
    wait: float = 0  # seconds after which to ask again


def _kind_of(rule: Rule) -> str:
    return f"{RULE}{crc32(repr(rule[:4]).encode()):x}"


class Learner:
    """Decides which links to fetch, from what earlier pages brought. It does no I/O of its own."""

    def __init__(
        self,
        parse: Callable[[str], Url],
        journal: Journal | None = None,
        *,
        rules: Iterable[Rule] = (),
        audit: float | None = None,
        experiments: bool = True,
        by_items: bool = False,
    ) -> None:
        self._parse = parse
        options = Options(audit, experiments, by_items, journalled=journal is not None)
        self.sites = SiteCache(lambda _: Site(parse, options), journal, prefix=TOPIC)
        self._mirrors = Mirrors(lambda url: self.sites[url.netloc].ledger)
        self._rules: defaultdict[str, list[tuple[Rule, re.Pattern[str]]]] = defaultdict(list)
        for rule in sorted(rules, key=lambda rule: rule.verb != "keep"):
            self._rules[rule.site].append((rule, re.compile(rule.regex())))
        parking = [rule for some in self._rules.values() for rule, _ in some if rule.verb == "park"]
        self._patterns = {_kind_of(rule): rule.pattern for rule in parking}

    def link(self, url: Url, callback: str, parent: Url, found_on: Observation | None) -> Link:
        """For each request that a callback makes, after `observe` of its page."""
        if found_on is None or found_on.case is None:
            return Link(url, parent, callback)
        case = found_on.case
        at = found_on.links.position(url, case.position) if found_on.links else Position(COMPOSED)
        site = self.sites[url.netloc]
        if at.label and (found_on.verdict == FRUITFUL or (case.promise and found_on.is_refined)):
            site.kinds.count_label(at, site.idle.identity(url))
        if at.shape in (BELOW, UNTITLED) and found_on.links:
            is_first = site.kinds.lists_first(
                found_on.links.listing(at.place), site.idle.bare(parent)
            )
            at = at if is_first else at._replace(shape=BELOW)
        if site.mazes and found_on.links:
            site.mazes.found(url, found_on.links.plain, at)
        gap = found_on.gap
        if at.role == COMPOSED and case.role != COMPOSED:
            gap = 0
        # A control that leads on in this way was a pager, though its first link looked like a view.
        is_paging = at.role == NEXT and at[1:3] == case.position[1:3] and case.is_main
        at = Position(
            *at[:4],
            gap,
            found_on.is_aside and not is_paging,
            at.is_numbered,
            found_on.is_missing,
            case.kind,
            *found_on.likeness,
        )
        return Link(url, parent, callback, str(at))

    def identity(self, url: Url) -> Url:
        """The URL without the parts that are proved idle."""
        return self.sites[url.netloc].idle.identity(url)

    def has_fetched(self, url: Url) -> bool:
        """Under any spelling."""
        site = self.sites[url.netloc]
        text = site.idle.identity(url).text
        return text in site.in_flight or bool(site.ledger.urls.get(url_key(text)))

    def _state_key(self, url: Url) -> tuple[Table, bytes]:
        site = self.sites[url.netloc]
        return site.ledger.urls, url_key("state " + site.idle.identity(url).text)

    def parked(self, link: Link, kind: str) -> None:
        urls, key = self._state_key(link.url)
        site = self.sites[link.url.netloc]
        if site.kinds.room(kind) > 0:  # it is only deferred, and so has yet to be judged
            site.ledger.note("reviewed " + kind, _UNJUDGED)
        if kind != WALL and urls.get(key) != _REPLACED:
            urls.put(key, _PARKED)

    def found_again(self, link: Link, *, is_wanted: bool = False) -> bool:
        """Whether a duplicate takes the place of a parked request, as it is owed a fetch.

        If the first request is still queued, that one is let through instead.
        """
        site, (urls, key) = self.sites[link.url.netloc], self._state_key(link.url)
        state, url = urls.get(key), site.idle.identity(link.url)
        if (state or 0) >= (_WANTED if is_wanted else _OWED) or self.has_fetched(url):
            return False
        if not is_wanted:
            case = site.kinds.case(link, url)
            if (
                not site.kinds.is_owed(case)
                or self._objection(site, link, url)
                or not site.kinds.claim(case, url)
            ):
                return False
        urls.put(key, _REPLACED if state == _PARKED else _WANTED if is_wanted else _OWED)
        return state == _PARKED

    def is_replaced(self, url: Url) -> bool:
        urls, key = self._state_key(url)
        return urls.get(key) == _REPLACED

    def rank(self, link: Link) -> int:
        """From 0 to 99: items before steps before views, and plain URLs first."""
        site = self.sites[link.url.netloc]
        url = site.idle.identity(link.url)
        return (
            0 if link.parent is None or site.idle.would_prove(url) else site.kinds.rank(link, url)
        )

    def decide(self, link: Link) -> tuple[Decision, str] | None:
        """None to fetch the link, or else why not, and the kind to park it under."""
        site = self.sites[link.url.netloc]
        url, urls = site.idle.identity(link.url), site.ledger.urls
        # The same spelling comes again after a crash or a wall, or because the spider means it.
        if (
            link.parent is None
            or urls.get(url_key(link.url.text))
            or site.walls.is_behind(link.url.text)
        ):
            return None
        if url is not link.url and urls.get(url_key(url.text)):
            return DUPLICATE, ""
        if site.in_flight.get(url.text, (link.url.text,))[0] != link.url.text:
            return Decision(PARK, "deferred"), DEFERRED
        case, objection = site.kinds.case(link, url), self._objection(site, link, url)
        if objection:
            return objection if urls.get(url_key("state " + url.text)) != _WANTED else None
        room, record = site.kinds.room(case.kind), site.ledger.record(case.kind)
        # Answers that are on their way may use up a title, or a kind's patience unless it pays.
        pending = [one for _, one in site.in_flight.values() if one and one.kind == case.kind]
        is_paying = record.paid > 1 and record.dry <= 0
        has_room = room > 0 and (is_paying or len(pending) < min(room, MAX_PENDING))
        is_taken = case.promise == "title" and any(
            one.position.label == case.position.label for one in pending
        )
        if (
            has_room
            or site.idle.would_prove(url)
            or (case.promise and not is_taken)
            or ((rule := self._rule(link)) and rule.verb == "keep")
            or urls.get(url_key("state " + url.text)) in (_OWED, _WANTED)
        ):
            site.cleared.put(link.url.text, case)
            return None
        site.kinds.pattern(case.kind, link)  # so that allowing it brings all that is parked
        why = self.describe(link.url.netloc, case.kind)[0]
        if room > 0 or is_taken:
            why = why._replace(rule="deferred")
        return why, DEFERRED if is_taken else case.kind

    def _objection(self, site: Site, link: Link, url: Url) -> tuple[Decision, str] | None:
        """By a rule or a mirror, which come before the guarantees."""
        if rule := self._rule(link):
            if rule.verb == "keep":
                return None
            if site.ledger.record(kind := _kind_of(rule)).paid < RULE_REFUTED:
                return Decision(PARK, "rules", rule.pattern), kind
        for address, name, pattern in self._mirrors.twins(url, site.ledger):
            if self.has_fetched(self._parse(address)):
                return Decision(PARK, name, pattern), f"{TWIN}{name} {pattern}"[:60]
        return None

    def _rule(self, link: Link) -> Rule | None:
        for rule, regex in self._rules.get(link.url.netloc, ()):
            if rule.callback in ("", link.callback) and regex.search(link.url.text):
                return rule
        return None

    def fetching(self, url: Url) -> None:
        site = self.sites[url.netloc]
        site.in_flight[site.idle.identity(url).text] = url.text, site.cleared.get(url.text)

    def finished(self, url: Url) -> None:
        """Its download has ended, well or badly."""
        flights = self.sites[url.netloc].in_flight
        for text in [text for text, (spelling, _) in flights.items() if spelling == url.text]:
            del flights[text]

    def observe(
        self,
        link: Link,
        final: Url,
        status: int,
        page: Page | None,
        *,
        role: str = "",
        handles_errors: bool = False,
    ) -> Observation:
        """For each response. `final` is where redirects ended; no page is no evidence."""
        site = self.sites[link.url.netloc]
        if role == "experiment":
            site.answered(link.url, status, page)
            return Observation(REVISIT, None)
        url = site.idle.identity(link.url)
        case = site.cleared.pop(link.url.text, None) or site.kinds.case(link, url)
        was_walled = site.walls.is_behind(link.url.text)
        seen = site.observe(link, case, final, status, page, handles_errors=handles_errors)
        if page is None:
            return seen
        if status == 200:
            self._mirrors.observe(final, site.noise.prose(page.texts))
        if role == "sample" and not was_walled:
            seen.is_sample = True
            has_paid = seen.verdict == FRUITFUL and not any(self._mirrors.twins(url, site.ledger))
            site.auditor.observe(case.kind, has_paid=has_paid)
            if (rule := self._rule(link)) and rule.verb == "park":
                site.ledger.count(_kind_of(rule), tried=1, paid=has_paid)
        return seen

    def credit(
        self, link: Link, found_on: Observation | None, item: Mapping[str, Any] | None
    ) -> bool:
        """Whether an item from the link's page was new. None is the spider's word that it was."""
        return self.sites[link.url.netloc].credit(link, found_on, item)

    def experiments(self, site: str) -> list[Link]:
        """GETs to make now. Their answers go to `observe`, and never to the spider."""
        experiments = self.sites[site].experiments
        links, experiments.due = experiments.due, []
        return links

    def review(self, site: str, parked: Mapping[str, int]) -> Review:
        """What to do with the parked requests of a site that has nothing else left."""
        one = self.sites[site]
        one.in_flight.clear()
        kinds = {kind: size for kind, size in parked.items() if size > 0 and kind != WALL}
        if release := [kind for kind in kinds if self._is_due(one, kind, kinds[kind])]:
            return Review(release, [])
        # A kind that still has a chance takes it in samples, so that the rest need not move.
        if tries := [
            kind for kind, size in kinds.items() for _ in range(one.kinds.tries(kind, size))
        ]:
            one.auditor.pause()
            return Review([], tries)
        if walled := parked.get(WALL):
            is_gone, count, wait = one.walls.review(walled)
            if is_gone or count or wait:
                return Review([WALL] * is_gone, [WALL] * count, wait)
        return Review([], one.auditor.samples(kinds))

    def _is_due(self, site: Site, kind: str, size: int) -> bool:
        """Whether `decide` may now answer otherwise for some of the kind's requests."""
        ledger = site.ledger
        if kind.startswith(RULE):
            return ledger.record(kind).paid >= RULE_REFUTED or kind not in self._patterns
        if kind.startswith(TWIN):
            state = len(ledger.notes.get("mirrors", ()))
        elif kind in ("", DEFERRED) or site.kinds.is_open(kind, size):
            return True
        else:
            state = ledger.record(kind).paid + ledger.record("place " + place_of(kind)).paid
            state += site.kinds.precedents.count if size <= FEW else 0
        reviewed = ledger.notes.get("reviewed " + kind, 0)
        is_changed = state != reviewed and (reviewed != _UNJUDGED or state > 0 or size <= FEW)
        if is_changed:
            ledger.note("reviewed " + kind, state)
        return bool(is_changed)

    def audit(self, site: str, parked: Mapping[str, int]) -> Audit:
        return self.sites[site].auditor.statement(sum(parked.values()) - parked.get(WALL, 0))

    def describe(self, site: str, kind: str) -> tuple[Decision, int]:
        """Why a kind is parked, and how many of it were fetched."""
        ledger = self.sites[site].ledger
        record = ledger.record(kind)
        if kind.startswith(RULE):
            return Decision(PARK, "rules", self._patterns.get(kind)), record.tried
        if kind == WALL:
            return WALLED, 0
        if kind == DEFERRED:
            return Decision(PARK, "deferred"), 0
        if kind.startswith(TWIN):
            _, name, pattern = kind.split(" ", 2)
            return Decision(PARK, name, pattern), record.tried
        return Decision(
            PARK, "barren", ledger.notes.get("= " + kind), int(record.dry)
        ), record.tried

    def hint_idle(self, site: str, names: Iterable[str]) -> None:
        """The site says that these parameters are idle. That is put to the proof."""
        self.sites[site].idle.suspect(names, is_hint=True)

    def without_noise(self, url: Url, page: Page) -> Texts:
        """All that the page says, less the noise that is known now."""
        return self.sites[url.netloc].noise.without(page.texts)

    def noise_version(self, site: str) -> int:
        return self.sites[site].noise.version
