"""Learn from the pages of all sites, and tell the crawl what to fetch."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from random import Random
from typing import Any, NamedTuple
from zlib import crc32

from .._pages.noise import Marks
from .._pages.page import Page
from .._policy.decision import DUPLICATE, PARK, Decision
from .._settings.config import ALLOWANCE
from .._stores.base import Journal
from .._stores.site_cache import SiteCache
from .._urls.canonical import Url
from .audit import Audit
from .experiments import Experiment
from .kinds import (
    COMPOSED_CHAIN,
    GAP_DAYS,
    GAP_STEPS,
    ON_PAYING,
    ON_UNPAID,
    ON_VIEW,
    SITE,
    Case,
    is_kind,
)
from .ledger import TOPIC, url_key
from .links import COMPOSED, LIST, Link, Position, label_key, step_between
from .mirrors import Mirrors
from .rule_files import Rule
from .site import Observation, Options, Site
from .walls import WALL, WALLED

__all__ = ["WALL", "WALLED", "Audit", "Learner", "Observation", "Review"]

DEFERRED = "deferred"  # the kind of what waits for answers that are on their way
RULE, TWIN = "rule ", "twin "  # lead the kinds of what a rule file and a mirror have parked
RULE_REFUTED = 2  # samples that paid; the first page of any kind brings the words of its frame
WALK = 8  # steps

# What is known of a URL that is not fetched yet: the strongest claim that a link has had to it.
_CLAIMS = {ON_VIEW: 8, ON_UNPAID: 9, ON_PAYING: 10}
_OWED, _WANTED = 11, 12
_PARKED = 16  # added to the claim, once its request is parked
_REPLACED = 4  # a request with a stronger claim has taken the place of the parked one
_CLAIMED = "claims"  # the record that counts parked requests whose claim has grown
_BATCH = 8  # walks that begin at once, from one kind
_PAYING_BATCH = 64  # the same, from a kind that has paid often


class Review(NamedTuple):
    release: tuple[str, ...] = ()  # kinds whose requests all go back to the queue
    samples: tuple[str, ...] = ()  # kinds, of which one random request is fetched for each mention
    recheck: tuple[str, ...] = ()  # kinds, of whose requests `Learner.is_misplaced` is to be asked
    wait: float = 0  # seconds after which to ask again


class Description(NamedTuple):
    """Holds why a kind is parked."""

    decision: Decision
    fetched: int = 0
    is_doubtful: bool = False  # its pages still differed when the allowance ran out


def _kind_of(rule: Rule) -> str:
    return f"{RULE}{crc32(repr(rule[:4]).encode()):x}"


def _claim_key(url: Url) -> bytes:
    return url_key("state " + url.text)


class Learner:
    """Decides which links to fetch, from what earlier pages brought. It does no I/O of its own."""

    def __init__(
        self,
        parse: Callable[[str], Url],
        journal: Journal | None = None,
        *,
        rules: Iterable[Rule] = (),
        allowance: Callable[[str], int] = lambda _: ALLOWANCE,
        audit: float | None = None,
        experiments: bool = True,
        by_items: bool = False,
        dry_run: bool = False,
    ) -> None:
        """`allowance` gives that of a host."""

        def make(site: str) -> Site:
            pages = allowance(parse(f"http://{site}/").host)
            return Site(parse, Options(pages, audit, experiments, by_items, dry_run, bool(journal)))

        self._parse = parse
        self._random = Random(0)
        self.sites = SiteCache(make, journal, prefix=TOPIC)
        self._mirrors = Mirrors(lambda url: self.sites[url.netloc].ledger)
        self._rules: defaultdict[str, list[tuple[Rule, re.Pattern[str]]]] = defaultdict(list)
        for rule in sorted(rules, key=lambda rule: rule.verb != "keep"):
            self._rules[rule.site].append((rule, re.compile(rule.regex())))
        parking = [rule for some in self._rules.values() for rule, _ in some if rule.verb == "park"]
        self._patterns = {_kind_of(rule): rule.pattern for rule in parking}

    def link(self, url: Url, callback: str, parent: Url, found_on: Observation | None) -> Link:
        """Describe a request that a callback makes, after `observe` of its page."""
        if found_on is None:
            return Link(url, parent, callback)
        site = self.sites[url.netloc]
        at = self._position(site, url, found_on)
        if at.label and found_on.has_paid:
            site.kinds.count_label(at, site.idle.identity(url))
        link = Link(url, parent, callback, str(at))
        site.mazes.found(link)
        is_new = site.note_asked(url)
        if is_new and 0 < len(found_on.walk) < WALK and self._draws(site, link, found_on):
            return link._replace(place=str(at._replace(walk=found_on.walk)))
        return link

    def _position(self, site: Site, url: Url, page: Observation) -> Position:
        arrival, (_, is_view, trail, _) = page.case.position, page.judgement
        if not (page.links and (anchor := page.links.anchor_of(url))):
            is_again = arrival.role == COMPOSED
            reach = 1 / COMPOSED_CHAIN
            return Position(COMPOSED, gap=page.gap, is_again=is_again, reach=reach)
        role, days = step_between(site.idle.identity(page.links.url), site.idle.identity(url))
        gap = max(GAP_DAYS, GAP_STEPS * page.strides.get(days > 0, abs(days))) if days else 1
        reach = round(abs(days) / gap, 6)
        if not days and url.path.startswith(page.links.url.path):
            entries = page.links.entries  # a folder that holds only a folder has nothing to show
            reach = (url.text in entries and (page.has_paid or len(entries) == 1)) / WALK
        return Position(
            role,
            anchor.place,
            label_key(anchor.label[:200]),
            min(page.links.count_beside(anchor), LIST),
            min(page.links.count_alike(anchor), LIST),
            page.gap,
            is_view,
            anchor.place == arrival.place,
            trail,
            reach,
        )

    def _draws(self, site: Site, link: Link, page: Observation) -> bool:
        """Return whether a walk goes on by this link, unless a later one is drawn in its place.

        Links come one by one, and each has the same chance to be the last that is drawn.
        """
        if not (site.kinds.allowance_left > 0 or site.kinds.is_open(site.case(link).kind)):
            return False
        page.candidates += 1
        if self._random.randrange(page.candidates):
            return False
        site.passed_over.put(page.next_step, None)
        site.drawing.add(link.parent.text if link.parent else "")
        page.next_step = site.idle.identity(link.url).text
        return True

    def identity(self, url: Url) -> Url:
        """Return the URL without the parts that are proved idle."""
        return self.sites[url.netloc].idle.identity(url)

    def has_fetched(self, url: Url) -> bool:
        """Return whether the page is fetched or being fetched, under any spelling."""
        site = self.sites[url.netloc]
        text = site.idle.identity(url).text
        return text in site.in_flight or bool(site.ledger.urls.get(url_key(text)))

    def parked(self, link: Link, kind: str) -> None:
        site = self.sites[link.url.netloc]
        urls, key = site.ledger.urls, _claim_key(site.idle.identity(link.url))
        if kind != WALL and urls.get(key) != _REPLACED:
            urls.put(key, _PARKED + _CLAIMS.get(kind[:1], _CLAIMS[ON_PAYING]))

    def _claim(self, site: Site, link: Link, case: Case) -> int:
        kinds = site.kinds
        if (link.parent and kinds.is_owed(case, link.parent)) or kinds.is_paying(case.kind):
            return _OWED
        return _CLAIMS[case.kind[0]] if kinds.is_open(case.kind) else 0

    def found_again(self, link: Link, *, is_wanted: bool = False) -> bool:
        """Return whether a duplicate takes the place of a parked request, by a stronger claim.

        Otherwise the first request is judged by that claim: when it leaves the queue, or when
        the parked ones are next looked at.
        """
        site = self.sites[link.url.netloc]
        urls, url = site.ledger.urls, site.idle.identity(link.url)
        known = urls.get(key := _claim_key(url)) or 0
        if known == _REPLACED or self.has_fetched(url):
            return False
        case = site.case(link)
        claim = _WANTED if is_wanted else self._claim(site, link, case)
        if claim <= known % _PARKED or (not is_wanted and self._objection(site, link, url)):
            return False
        is_parked = known >= _PARKED
        if is_parked and claim >= _OWED:
            urls.put(key, _REPLACED)
            site.kinds.follow(case.position, url)  # a title vouches for one duplicate only
            site.cleared.put(link.url.text, case)
            return True
        urls.put(key, claim + _PARKED if is_parked else claim)
        if claim < _OWED:
            site.claimants.put(url.text, link)
        if is_parked:
            site.ledger.count(_CLAIMED, tried=1)
        return False

    def _case(self, site: Site, link: Link) -> Case:
        """Return the case of the link, or of a duplicate that was found on a better page."""
        other = site.claimants.get(site.idle.identity(link.url).text)
        cases = map(site.case, filter(None, (link, other)))
        return max(cases, key=lambda case: _CLAIMS[case.kind[0]])

    def is_needless(self, url: Url) -> bool:
        """Return whether another request stands for a parked one."""
        site = self.sites[url.netloc]
        identity, urls = site.idle.identity(url), site.ledger.urls
        is_fetched_otherwise = urls.get(url_key(identity.text)) and not urls.get(url_key(url.text))
        return urls.get(_claim_key(identity)) == _REPLACED or bool(is_fetched_otherwise)

    def rank(self, link: Link) -> int:
        """Return a place in the queue, from 0 to 99."""
        site = self.sites[link.url.netloc]
        url = site.idle.identity(link.url)
        return 0 if not link.parent or site.idle.would_prove(url) else site.kinds.rank(link, url)

    def decide(self, link: Link, *, was_parked: bool = True) -> tuple[Decision, str] | None:
        """Return None to fetch the link now, or else why not, and the kind to park it under."""
        site = self.sites[link.url.netloc]
        url, urls, kinds = site.idle.identity(link.url), site.ledger.urls, site.kinds
        # The same spelling comes again after a crash or a wall, or because the spider means it.
        is_again = urls.get(url_key(link.url.text)) or site.walls.is_behind(link.url.text)
        if link.parent is None or is_again:
            return None
        if url is not link.url and urls.get(url_key(url.text)):
            return DUPLICATE, ""
        if site.in_flight.get(url.text, (link.url.text,))[0] != link.url.text:
            return Decision(PARK, "deferred"), DEFERRED
        claim = urls.get(_claim_key(url)) or 0
        if claim >= _PARKED and not was_parked:  # an earlier round weighed that claim
            claim = 0
        if objection := self._objection(site, link, url):
            return objection if claim != _WANTED else None
        case = self._case(site, link)
        if url.text in site.passed_over:
            case = case._replace(position=case.position._replace(walk=()))
        elif case.position.walk and link.parent.text in site.drawing:  # or the walk would fork
            return Decision(PARK, "deferred"), DEFERRED
        is_taken = case.is_titled and any(
            one and one.position.label == case.position.label for _, one in site.in_flight.values()
        )
        if (
            not kinds.is_put_off(case.kind)
            or case.position.walk
            or _CLAIMS[case.kind[0]] < claim % _PARKED
            or kinds.is_owed(case._replace(is_titled=case.is_titled and not is_taken), link.parent)
            or site.idle.would_prove(url)
            or ((rule := self._rule(link)) and rule.verb == "keep")
        ):
            site.cleared.put(link.url.text, case)
            return None
        kinds.pattern(case.kind, link)  # so that allowing it brings all that is parked
        why = self.describe(link.url.netloc, case.kind).decision
        if kinds.allowance_left > 0 or kinds.is_open(case.kind):
            why = why._replace(rule="deferred")
        return why, case.kind

    def is_misplaced(self, link: Link, kind: str) -> bool:
        """Return whether a parked link would no longer be parked under this kind."""
        self.sites[link.url.netloc].passed_over.put(self.identity(link.url).text, None)
        return self.is_needless(link.url) or (self.decide(link) or (None, None))[1] != kind

    def _objection(self, site: Site, link: Link, url: Url) -> tuple[Decision, str] | None:
        """Return what a rule file or a mirror has against a link."""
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
        """Note that a download has ended, well or badly."""
        flights = self.sites[url.netloc].in_flight
        for text in [text for text, (spelling, _) in flights.items() if spelling == url.text]:
            del flights[text]

    def observe(
        self, link: Link, final: Url, status: int, page: Page | None, *, is_sample: bool = False
    ) -> Observation:
        """Learn from a response. `final` is where redirects ended; no page is no evidence."""
        site = self.sites[link.url.netloc]
        case = site.cleared.pop(link.url.text, None) or self._case(site, link)
        if is_sample:  # it begins a walk of its own
            case = case._replace(position=case.position._replace(walk=()))
        is_sample = is_sample and not site.walls.is_behind(link.url.text)
        seen = site.observe(link, case, final, status, page, is_sample=is_sample)
        if page and status == 200:
            self._mirrors.observe(final, site.noise.prose(page.texts))
        if seen.is_sample:
            has_paid = seen.has_paid and not any(self._mirrors.twins(link.url, site.ledger))
            site.auditor.observe(has_paid=has_paid)
            if (rule := self._rule(link)) and rule.verb == "park":
                site.ledger.count(_kind_of(rule), tried=1, paid=has_paid)
        return seen

    def answered(self, url: Url, status: int, page: Page | None) -> None:
        """Take the answer to an experiment."""
        self.sites[url.netloc].answered(url, status, page)

    def credit(
        self,
        link: Link,
        found_on: Observation,
        item: Mapping[str, Any] | None,
        is_in_body: Callable[[str], bool] = lambda _: False,
    ) -> bool:
        """Return whether an item from the link's page was new. None is the spider's word for it."""
        return self.sites[link.url.netloc].credit(link, found_on, item, is_in_body)

    def callback_ended(self, link: Link, found_on: Observation) -> None:
        self.sites[link.url.netloc].callback_ended(link, found_on)

    def experiments(self, site: str) -> list[Experiment]:
        """Return the GETs to make now. Their answers go to `answered`, and never to the spider."""
        experiments = self.sites[site].experiments
        due, experiments.due = experiments.due, []
        return due

    def review(self, name: str, parked: Mapping[str, int]) -> Review:
        """Plan the next turn of the second pass, for a site that has nothing else left."""
        site = self.sites[name]
        site.in_flight.clear()
        site.drawing.clear()
        site.auditor.pause()
        sizes = {kind: size for kind, size in parked.items() if size > 0 and kind != WALL}
        if release := [kind for kind in sizes if self._is_due_whole(site, kind)]:
            return Review(tuple(release))
        kinds = {kind: size for kind, size in sizes.items() if is_kind(kind)}
        if samples := self._walks(site, kinds):
            return Review(samples=tuple(samples))
        notes, record = site.ledger.notes, site.ledger.record
        state = [
            record(SITE).led + record(_CLAIMED).tried,
            len(notes.get("mirrors", ())),
            len(notes.get("idle", ())),
        ]
        if sizes and notes.get("rechecked", [0, 0, 0]) != state:
            site.ledger.note("rechecked", state)
            return Review(recheck=tuple(sizes))
        if kinds and (left := site.kinds.allowance_left) > 0:
            each = max(min(left // WALK, _PAYING_BATCH) // len(kinds), 1)
            samples = [kind for kind, size in kinds.items() for _ in range(min(each, size))]
            return Review(samples=tuple(self._random.sample(samples, min(left, len(samples)))))
        if walled := parked.get(WALL):
            is_gone, count, wait = site.walls.review(walled)
            if is_gone or count or wait:
                return Review((WALL,) * is_gone, (WALL,) * count, wait=wait)
        return Review(samples=tuple(self._checks(site, sizes)))

    def _is_due_whole(self, site: Site, kind: str) -> bool:
        """Return whether all of a kind's requests are to be judged again."""
        ledger, record = site.ledger, site.ledger.record(kind)
        if kind.startswith(RULE):
            return record.paid >= RULE_REFUTED or kind not in self._patterns
        if not is_kind(kind):  # it was deferred, or an earlier release parked it
            return not kind.startswith(TWIN)
        # They may all be put off again, so each release takes twice the evidence of the last.
        is_due = not record.unpaid and record.paid >= 2 * ledger.notes.get("released " + kind, 1)
        if is_due:
            ledger.note("released " + kind, record.paid)
        return is_due

    def _walks(self, site: Site, kinds: Mapping[str, int]) -> list[str]:
        """Return the kinds to walk from. Those that have just paid go before the rest."""
        sizes = {kind: size for kind, size in kinds.items() if site.kinds.is_open(kind)}
        chosen = [kind for kind in sizes if not site.kinds.is_put_off(kind)] or sizes
        samples = []
        for kind in chosen:
            batch = min(max(site.ledger.record(kind).paid, _BATCH), _PAYING_BATCH)
            samples += [kind] * min(sizes[kind], _BATCH if site.kinds.is_put_off(kind) else batch)
        return samples

    def _checks(self, site: Site, sizes: Mapping[str, int]) -> list[str]:
        """Return a few samples of each rule and mirror, and then those of the audit."""
        samples = []
        for kind in (kind for kind in sizes if not is_kind(kind)):
            if site.ledger.record("checks " + kind).tried < sizes[kind].bit_length() // 2:
                site.ledger.count("checks " + kind, tried=1)
                samples.append(kind)
        settled = {k: n for k, n in sizes.items() if not is_kind(k) or site.kinds.is_settled(k)}
        return samples or site.auditor.samples(settled)

    def audit(self, site: str) -> Audit:
        return self.sites[site].auditor.statement()

    def describe(self, name: str, kind: str) -> Description:
        site = self.sites[name]
        record = site.ledger.record(kind)
        if kind.startswith(RULE):
            return Description(Decision(PARK, "rules", self._patterns.get(kind)), record.tried)
        if kind == WALL:
            return Description(WALLED)
        if kind.startswith(TWIN):
            _, rule, pattern = kind.split(" ", 2)
            return Description(Decision(PARK, rule, pattern))
        if kind == DEFERRED:
            return Description(Decision(PARK, "deferred"))
        decision = Decision(PARK, "barren", site.kinds.pattern(kind), record.unpaid)
        return Description(decision, record.tried, not site.kinds.is_settled(kind))

    def hint_idle(self, site: str, names: Iterable[str]) -> None:
        """Put to the proof the parameters that the site says are idle."""
        self.sites[site].idle.suspect(names, is_hint=True)

    def noise_of(self, site: str) -> Marks:
        return self.sites[site].noise.marks
