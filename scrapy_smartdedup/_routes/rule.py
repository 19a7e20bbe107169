"""Keep one request for each route, in the modes `smart` and `strict`."""

from .._policy.candidate import Candidate
from .._policy.context import Context
from .._policy.decision import DROP, Decision
from .._policy.rule import Rule
from .filter import UNREADABLE_BODY, PatternFilter
from .queries import MAX_PAIRS


class Routes(Rule):
    meanings = {
        "pattern": "a URL with the same route and parameters was let through",
        "static": "it is a picture, a font or a style sheet",
        "offsite": "its host is not allowed",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.patterns = PatternFilter(context.config, context.store.journal)
        context.caches.append(self.patterns.sites)
        # Our scheduler asks a shared store later whether a dropped URL is a mere duplicate.
        self._asks_later = context.store.is_shared and context.installed.scheduler

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.config.uses_patterns and context.installed.dupefilter

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        url, context = candidate.url, self._context
        if not url.host or (candidate.is_exempt and not candidate.dont_filter):
            return None
        decision = self.patterns.judge(
            url, candidate.method, candidate.body, any_host=candidate.allows_offsite
        )
        if decision is UNREADABLE_BODY:
            context.events.count("exact/body")
        if len(url.pairs) > MAX_PAIRS:
            context.events.count("exact/parameters")
        if candidate.dont_filter or candidate.redirects:
            return None  # it stands for its route from now on, and is never dropped for it
        if (
            decision.action != DROP
            or not candidate.key
            or (self._asks_later and candidate.max_age is None)
        ):
            return decision
        # What a pattern drops is not marked as seen, so memory grows with routes, not URLs.
        return None if context.is_seen(candidate) else decision
