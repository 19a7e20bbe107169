"""Keep the first request of each pattern, site by site."""

from __future__ import annotations

import re
from collections.abc import Iterable
from operator import itemgetter

from .._decision import DROP, KEEP, Decision
from .._settings.config import Config
from .._sites.names import domains_of
from .._stores.base import Journal
from .._stores.learners import Learners
from .._urls.canonical import Pairs, Url
from .bodies import parameters_in
from .site import SiteRoutes

UNREADABLE_BODY = Decision(KEEP, "unreadable_body")
_OFFSITE = Decision(DROP, "offsite")
_new = tuple.__new__  # twice as quick as a named tuple's own
_SEMICOLON = re.compile(";(?=[^;=]+=)")


def _cut_at_semicolons(pairs: Pairs) -> Pairs:
    """Some sites join parameters with `;`. On others it is data, so a URL's identity keeps it."""
    cut: Pairs = []
    for name, value in pairs:
        first, *more = _SEMICOLON.split(value)
        cut += [(name, first), *(part.partition("=")[::2] for part in more)]
    return sorted(cut, key=itemgetter(0))


class PatternFilter:
    def __init__(self, config: Config, journal: Journal | None = None) -> None:
        self._static = frozenset(ending.lower().lstrip(".") for ending in config.static_extensions)
        self.allowed_hosts: frozenset[str] = frozenset(config.allowed_hosts)
        journalled = journal is not None
        self.sites = Learners(lambda _: SiteRoutes(config, journalled=journalled), journal)

    def limit_hosts(self, domains: Iterable[str]) -> None:
        self.allowed_hosts = frozenset(domain.lower() for domain in domains if domain)

    def repeat(self, url: Url) -> Decision | None:
        """A quick way to most drops: a GET of a bare path on a route that is known."""
        _, host, origin, path, pairs, route = url
        if pairs or route or "." in path[-12:] or self.allowed_hosts or not host:
            return None
        pattern = self.sites[origin].known_as(path)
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
        if "." in path and (ending := path[-12:].rpartition(".")[2].lower()) in self._static:
            return Decision(DROP, "static", f"/**.{ending}")
        if body:
            if (more := parameters_in(body)) is None:
                return UNREADABLE_BODY
            pairs = pairs + more
        is_new, pattern = self.sites[origin].judge(method, path, pairs, route)
        return _new(Decision, (KEEP if is_new else DROP, "pattern", pattern, None))
