"""Learn from the pages of all sites, and tell the crawl what to fetch."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from random import Random
from typing import NamedTuple
from zlib import crc32

from .._pages.noise import Marks
from .._pages.page import Page
from .._policy.decision import DUPLICATE, PARK, Decision
from .._settings.config import ALLOWANCE
from .._stores.base import Journal
from .._stores.site_cache import SiteCache
from .._urls.canonical import Url
from .blocked import PARKED_AS_BLOCKED
from .kinds import (
    BLOCKED,
    BY_DOCUMENT,
    BY_MIRROR,
    BY_RULE,
    DEFERRED,
    ON_PAYING,
    ON_UNPAID,
    ON_VIEW,
    Case,
    Kind,
)
from .ledger import TOPIC, url_key
from .links import COMPOSED, LIST, Link, Position, label_key, step_between
from .mirrors import Mirrors
from .rule_files import Rule
from .second_pass import CLAIMED, RULE_REFUTED, WALK, Review, review
from .site import Observation, Options, Site

COMPOSED_CHAIN = 100  # pages that do not pay, each composed on the one before
GAP_DAYS, GAP_STEPS = 400, 36  # the longest gap in a dated series
_TWINS = {"mirror": BY_MIRROR, "default_document": BY_DOCUMENT}  # by the name of the rule
# What is known of a URL that is not fetched yet: the strongest claim that a link has had to it.
_CLAIMS = {ON_VIEW: 8, ON_UNPAID: 9, ON_PAYING: 10}
_OWED, _WANTED = 11, 12
_PARKED = 16  # added to the claim, once its request is parked
_REPLACED = 4  # a request with a stronger claim has taken the place of the parked one


class Description(NamedTuple):
    """Holds why a kind is parked."""

    decision: Decision
    fetched: int = 0
    is_doubtful: bool = False  # its pages still differed when the allowance ran out


class Objection(NamedTuple):
    """Holds why a link is not fetched now."""

    decision: Decision
    kind: Kind = DEFERRED  # to park it under


_WAITS = Objection(Decision(PARK, "deferred"))


def _kind_of(rule: Rule) -> Kind:
    return Kind(BY_RULE, f"{crc32(repr(rule.identity).encode()):x}")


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
        """Start with what the journal has. `allowance` gives that of a host."""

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
        link = Link(url, parent, callback, at)
        site.mazes.found(link)
        is_new = site.note_asked(url)
        if is_new and 0 < len(found_on.walk) < WALK and self._draws(site, link, found_on):
            return link._replace(at=at._replace(walk=found_on.walk))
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

    def parked(self, link: Link, kind: Kind) -> None:
        site = self.sites[link.url.netloc]
        urls, key = site.ledger.urls, _claim_key(site.idle.identity(link.url))
        if kind != BLOCKED and urls.get(key) != _REPLACED:
            urls.put(key, _PARKED + _CLAIMS.get(kind.basis, _CLAIMS[ON_PAYING]))

    def _claim(self, site: Site, link: Link, case: Case) -> int:
        kinds = site.kinds
        if (link.parent and kinds.is_owed(case, link.parent)) or kinds.is_paying(case.kind):
            return _OWED
        return _CLAIMS[case.kind.basis] if kinds.is_open(case.kind) else 0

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
            site.ledger.count(CLAIMED, tried=1)
        return False

    def is_owed(self, url: Url) -> bool:
        """Return whether a queued request has a claim that no later link can strengthen."""
        site = self.sites[url.netloc]
        return site.ledger.urls.get(_claim_key(site.idle.identity(url))) in (_OWED, _WANTED)

    def _case(self, site: Site, link: Link) -> Case:
        """Return the case of the link, or of a duplicate that was found on a better page."""
        other = site.claimants.get(site.idle.identity(link.url).text)
        cases = map(site.case, filter(None, (link, other)))
        return max(cases, key=lambda case: _CLAIMS[case.kind.basis])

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

    def decide(self, link: Link, *, was_parked: bool = True) -> Objection | None:
        """Return None to fetch the link now, or else why not."""
        site = self.sites[link.url.netloc]
        url, urls, kinds = site.idle.identity(link.url), site.ledger.urls, site.kinds
        # The same spelling comes again after a crash or a block, or because the spider means it.
        is_again = urls.get(url_key(link.url.text)) or site.blocked_pages.was_blocked(link.url.text)
        if link.parent is None or is_again:
            return None
        if url is not link.url and urls.get(url_key(url.text)):
            return Objection(DUPLICATE)
        if (other := site.in_flight.get(url.text)) and other.spelling != link.url.text:
            return _WAITS
        claim = urls.get(_claim_key(url)) or 0
        if claim >= _PARKED and not was_parked:  # an earlier round weighed that claim
            claim = 0
        if objection := self._objection(site, link, url):
            return objection if claim != _WANTED else None
        case = self._case(site, link)
        if url.text in site.passed_over:
            case = case._replace(position=case.position._replace(walk=()))
        elif case.position.walk and link.parent.text in site.drawing:  # or the walk would fork
            return _WAITS
        is_taken = case.is_titled and any(
            one and one.position.label == case.position.label for _, one in site.in_flight.values()
        )
        if (
            not kinds.is_put_off(case.kind)
            or case.position.walk
            or _CLAIMS[case.kind.basis] < claim % _PARKED
            or kinds.is_owed(case._replace(is_titled=case.is_titled and not is_taken), link.parent)
            or site.idle.would_prove(url)
            or ((rule := self._rule(link)) and rule.verb == "keep")
        ):
            site.cleared.put(link.url.text, case)
            return None
        kinds.pattern(case.kind, link)  # so that allowing it brings all that is parked
        why = self._barren(site, case.kind)
        if kinds.allowance_left > 0 or kinds.is_open(case.kind):
            why = why._replace(rule="deferred")
        return Objection(why, case.kind)

    def is_misplaced(self, link: Link, kind: Kind) -> bool:
        """Return whether a parked link would no longer be parked under this kind."""
        self.sites[link.url.netloc].passed_over.put(self.identity(link.url).text, None)
        objection = None if self.is_needless(link.url) else self.decide(link)
        return not objection or objection.kind != kind

    def _objection(self, site: Site, link: Link, url: Url) -> Objection | None:
        """Return what a rule file or a mirror has against a link."""
        if rule := self._rule(link):
            if rule.verb == "keep":
                return None
            if site.ledger.record(kind := _kind_of(rule)).paid < RULE_REFUTED:
                return Objection(Decision(PARK, "rules", rule.pattern), kind)
        for address, name, pattern in self._mirrors.twins(url, site.ledger):
            if self.has_fetched(self._parse(address)):
                return Objection(Decision(PARK, name, pattern), Kind(_TWINS[name], pattern[:60]))
        return None

    def _rule(self, link: Link) -> Rule | None:
        for rule, regex in self._rules.get(link.url.netloc, ()):
            if rule.callback in ("", link.callback) and regex.search(link.url.text):
                return rule
        return None

    def observe(
        self, link: Link, final: Url, status: int, page: Page | None, *, is_sample: bool = False
    ) -> Observation:
        """Learn from a response. `final` is where redirects ended; no page is no evidence."""
        site = self.sites[link.url.netloc]
        case = site.cleared.pop(link.url.text, None) or self._case(site, link)
        if is_sample:  # it begins a walk of its own
            case = case._replace(position=case.position._replace(walk=()))
        is_sample = is_sample and not site.blocked_pages.was_blocked(link.url.text)
        seen = site.observe(link, case, final, status, page, is_sample=is_sample)
        if page and status == 200:
            self._mirrors.observe(final, site.noise.prose(page.texts))
        if seen.is_sample:
            has_paid = seen.has_paid and not any(self._mirrors.twins(link.url, site.ledger))
            site.auditor.observe(has_paid=has_paid)
            if (rule := self._rule(link)) and rule.verb == "park":
                site.ledger.count(_kind_of(rule), tried=1, paid=has_paid)
        return seen

    def review(self, site: str, parked: Mapping[Kind, int]) -> Review:
        """Plan the next turn of the second pass, for a site that has nothing else left."""
        return review(self.sites[site], parked, self._patterns, self._random)

    def _barren(self, site: Site, kind: Kind) -> Decision:
        return Decision(PARK, "barren", site.kinds.pattern(kind), site.ledger.record(kind).unpaid)

    def describe(self, name: str, group: str) -> Description:
        """Say why the requests of a parked lane are parked."""
        site, kind = self.sites[name], Kind.parse(group)
        tried = site.ledger.record(kind).tried
        if kind.basis == BY_RULE:
            return Description(Decision(PARK, "rules", self._patterns.get(kind)), tried)
        if kind in (BLOCKED, DEFERRED):
            return Description(PARKED_AS_BLOCKED if kind == BLOCKED else _WAITS.decision)
        for rule in (rule for rule, basis in _TWINS.items() if kind.basis == basis):
            return Description(Decision(PARK, rule, kind.name))
        return Description(self._barren(site, kind), tried, not site.kinds.is_settled(kind))

    def noise_of(self, site: str) -> Marks:
        return self.sites[site].noise.marks
