"""The admission policy: the one ordered list of rules that may keep a request out of the queue.

The crawl, its dry run, `UrlFilter` and the commands all ask it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .decision import DROP, DUPLICATE, NEW, Decision
from .._routes.filter import UNREADABLE_BODY, PatternFilter
from .._routes.queries import MAX_PAIRS
from .lists import Lists
from .traps.nesting import nested_url
from .traps.parameters import repeated_parameters
from .traps.segments import repeated_segments
from .traps.size import too_deep, too_long
from .._learner.rules.chains import Chains
from .traps.subdomains import Subdomains
from .._urls.canonical import Url
from .candidate import Candidate

# Which component brings a rule. Each can be installed without the other.
TRAPS = "TrapMiddleware"
FILTER = "SmartDupeFilter"

_RETURNS = 3  # times that redirects may lead to one URL: a cookie or a login, but not a loop

Check = Callable[[Candidate], "Decision | None"]


@dataclass(frozen=True)
class State:
    """What the rules consult. A rule whose part is missing is left out."""

    lists: Lists
    limits: Mapping[str, int]
    patterns: PatternFilter | None = None
    chains: Chains | None = None
    subdomains: Subdomains | None = None
    is_seen: Callable[[Candidate], bool] = lambda _: False
    count: Callable[[str], object] = lambda _: None
    asks_later: bool = False  # whether a URL that a pattern drops is a mere duplicate


class Rule(NamedTuple):
    component: str
    make: Callable[[State], Check | None]
    meanings: Mapping[str, str]  # by the name in its decisions; the figure `{}` goes in brackets
    is_heuristic: bool = True


def _deny(state: State) -> Check:
    lists = state.lists
    return lambda one: lists.denial(one.raw, one.url) if lists.deny else None


def _spelling(trap: Callable[[Url, Mapping[str, int]], Decision | None], **meanings: str) -> Rule:
    def make(state: State) -> Check:
        limits = state.limits
        return lambda one: trap(one.url, limits)

    return Rule(TRAPS, make, meanings)


def _subdomains(state: State) -> Check | None:
    subdomains = state.subdomains
    return (lambda one: subdomains.refusal(one.url.host)) if subdomains else None


def _chain(state: State) -> Check | None:
    if not (chains := state.chains):
        return None

    def check(one: Candidate) -> Decision | None:
        if not one.parent or one.redirects:
            return None
        step = chains.follow(one.parent, one.url)
        if isinstance(step, Decision):  # the way back is a mere duplicate
            return None if one.max_age is None and state.is_seen(one) else step
        one.step = step and list(step)
        return None

    return check


def _redirect_loop(state: State) -> Check:
    loop = Decision(DROP, "redirect_loop")
    return lambda one: loop._replace(figure=len(one.redirects)) if one.returns > _RETURNS else None


def _pattern(state: State) -> Check | None:
    if not (patterns := state.patterns):
        return None

    def check(one: Candidate) -> Decision | None:
        url = one.url
        if not url.host or (one.is_exempt and not one.dont_filter):
            return None
        decision = patterns.judge(url, one.method, one.body, any_host=one.allows_offsite)
        if decision is UNREADABLE_BODY:
            state.count("exact/body")
        if len(url.pairs) > MAX_PAIRS:
            state.count("exact/parameters")
        if one.dont_filter or one.redirects:
            return None  # it stands for its route from now on, and is never dropped for it
        if state.asks_later and one.max_age is None and decision.action == DROP:
            return decision
        # What a pattern drops is not marked as seen, so memory grows with routes, not URLs.
        return None if decision.action == DROP and state.is_seen(one) else decision

    return check


RULES = (
    Rule(TRAPS, _deny, {"deny": "the deny list matches it"}, is_heuristic=False),
    _spelling(too_long, url_length="the URL is too long ({} characters)"),
    _spelling(too_deep, depth="the path is too deep ({} segments)"),
    _spelling(repeated_segments, repeated_segments="its path repeats itself"),
    _spelling(repeated_parameters, repeated_parameters="it repeats a parameter again and again"),
    _spelling(nested_url, nested_url="the URL is nested in itself"),
    Rule(TRAPS, _subdomains, {"subdomains": "its domain has too many hosts (over {})"}),
    Rule(
        TRAPS,
        _chain,
        {
            "calendar": "it lies beyond many empty steps of a calendar ({} steps)",
            "growth": "it lies beyond many empty steps of a growing URL ({} steps)",
        },
    ),
    Rule(FILTER, _redirect_loop, {"redirect_loop": "it redirects in a loop"}, is_heuristic=False),
    Rule(
        FILTER,
        _pattern,
        {
            "pattern": "a URL with the same route and parameters was let through",
            "static": "it is a picture, a font or a style sheet",
            "offsite": "its host is not allowed",
        },
        is_heuristic=False,
    ),
)
MEANINGS = {name: words for rule in RULES for name, words in rule.meanings.items()}
TRAP_RULES = frozenset(name for rule in RULES if rule.is_heuristic for name in rule.meanings)
_OF_TRAPS = frozenset(name for rule in RULES if rule.component == TRAPS for name in rule.meanings)


class Admission:
    """Asks the rules in order. Last comes the seen set, as marking a request queues it too."""

    def __init__(self, state: State, components: Collection[str] = (TRAPS, FILTER)) -> None:
        made = [(rule, rule.make(state)) for rule in RULES if rule.component in components]
        self._checks = [check for _, check in made if check]
        self._checks_if_exempt = [check for rule, check in made if check and not rule.is_heuristic]

    def decide(self, candidate: Candidate, mark: Callable[[Candidate], bool]) -> Decision:
        """`mark` notes the request as seen, and says whether it was new."""
        verdict = NEW
        for check in self._checks_if_exempt if candidate.is_exempt else self._checks:
            if decision := check(candidate):
                if decision.action == DROP:
                    return decision
                verdict = decision
        return verdict if mark(candidate) else DUPLICATE


def is_for_dupefilter(refusal: Decision) -> bool:
    """Whether Scrapy should count it in `dupefilter/filtered`."""
    return refusal.rule not in _OF_TRAPS
