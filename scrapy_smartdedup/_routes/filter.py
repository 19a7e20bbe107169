"""Keep the first request of each pattern, site by site."""

import re
from collections.abc import Iterable
from operator import itemgetter

from .._bounded import Bounded
from .._policy.decision import DROP, KEEP, Decision
from .._settings.config import Config
from .._stores.base import Journal
from .._stores.site_cache import SiteCache
from .._urls.canonical import Pairs, Url, plain_start
from .._urls.hosts import domains_of
from .bodies import parameters_in
from .files import asks_for_more
from .site import SiteRoutes, SiteSettings

UNREADABLE_BODY = Decision(KEEP, "unreadable_body")
_OFFSITE = Decision(DROP, "offsite")
_new = tuple.__new__  # twice as quick as a named tuple's own
_MAX_COUNTED = 50_000  # sites; more do not fit in the cache
_MAX_QUICK = 2000  # characters; a longer URL is left to the trap rules
_SEMICOLON = re.compile(";(?=[^;=]+=)")


def _ending(path: str) -> str:
    """Return the path's ending: any that a user may list as static."""
    return path.rpartition(".")[2].lower()


def _cut_at_semicolons(pairs: Pairs) -> Pairs:
    """Cut values at `;`.

    Some sites join parameters with `;`. On others it is data, so a URL's identity keeps it.
    """
    cut: Pairs = []
    for name, value in pairs:
        first, *more = _SEMICOLON.split(value)
        cut += [(name, first), *(part.partition("=")[::2] for part in more)]
    return sorted(cut, key=itemgetter(0))


class PatternFilter:
    """Drops other hosts, static files, and requests whose pattern has been kept before."""

    def __init__(self, config: Config, journal: Journal | None = None) -> None:
        self._static = frozenset(ending.lower().lstrip(".") for ending in config.static_extensions)
        self.allowed_hosts: frozenset[str] = frozenset(config.allowed_hosts)
        self._is_as_spelled = not (config.mirrors or config.default_documents)
        self._counted: Bounded[str, None] = Bounded(_MAX_COUNTED)  # sites that `repeat` can serve
        settings, journalled = SiteSettings(config), journal is not None
        self.sites = SiteCache(lambda _: SiteRoutes(settings, journalled=journalled), journal)

    def limit_hosts(self, domains: Iterable[str]) -> None:
        self.allowed_hosts = frozenset(domain.lower() for domain in domains if domain)

    def repeat(self, raw: str) -> Decision | None:
        """Give most of `judge`'s drops quickly, for a GET whose URL is not parsed yet."""
        if not (found := self._is_as_spelled and plain_start(raw)) or self.allowed_hosts:
            return None
        origin, _, path = found.groups()
        site = origin in self._counted and self.sites[origin].counted
        if not site or "/." in path or len(raw) > _MAX_QUICK:
            return None
        if "." in path and _ending(path) in self._static:
            return None
        query = raw[found.end() :]
        if "#" in query or ";" in query:
            return None
        pattern = site.known_as(path, query)
        return _new(Decision, (DROP, "pattern", pattern, None)) if pattern else None

    def judge(
        self, url: Url, method: str = "GET", body: bytes = b"", *, any_host: bool = False
    ) -> Decision:
        if (
            self.allowed_hosts
            and not any_host
            and self.allowed_hosts.isdisjoint(domains_of(url.host))
        ):
            return _OFFSITE
        text, _, origin, path, pairs, route = url
        if ";" in text:
            pairs = _cut_at_semicolons(pairs)
        if "." in path and _ending(path) in self._static and not asks_for_more(pairs):
            return Decision(DROP, "static", f"/**.{_ending(path)}")
        if body:
            if (more := parameters_in(body)) is None:
                return UNREADABLE_BODY
            pairs = pairs + more
        site = self.sites[origin]
        is_new, pattern = site.judge(method, path, pairs, route)
        if site.counted:
            self._counted.put(origin, None)
        return _new(Decision, (KEEP if is_new else DROP, "pattern", pattern, None))
