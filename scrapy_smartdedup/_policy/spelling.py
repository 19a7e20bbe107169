"""Drop a request for its URL alone: by the deny list, or as a trap."""

from .._bounded import Bounded
from .._packed import PackedTable
from .._urls.hosts import registrable_domain
from .._urls.keys import KEY_BYTES, key_of
from .candidate import Candidate
from .context import Context
from .decision import DROP, Decision
from .rule import TRAPS, Hold, Rule
from .traps import nested_url, repeated_parameters, repeated_segments, too_deep, too_long

_RETURNS = 3  # times that redirects may lead to one URL: a cookie or a login, but not a loop


class DenyList(Rule):
    components = (TRAPS,)
    meanings = {"deny": "the deny list matches it"}

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        lists = self._context.lists
        return lists.denial(candidate.raw, candidate.url) if lists.deny else None

    def on_dequeue(self, candidate: Candidate) -> Hold | None:
        """Look again, as an operator may have added to the list."""
        denial = self.on_enqueue(candidate)
        return denial and Hold(denial)


class UrlTraps(Rule):
    components = (TRAPS,)
    is_trap = True
    meanings = {
        "url_length": "the URL is too long ({} characters)",
        "depth": "the path is too deep ({} segments)",
        "repeated_segments": "its path repeats itself",
        "repeated_parameters": "it repeats a parameter again and again",
        "nested_url": "the URL is nested in itself",
    }

    def __init__(self, context: Context) -> None:
        self._limits = context.config.trap_limits

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        url = candidate.url
        return (
            too_long(url, self._limits["url_length"])
            or too_deep(url, self._limits["depth"])
            or repeated_segments(url)
            or repeated_parameters(url)
            or nested_url(url)
        )


class Subdomains(Rule):
    """Stops a domain that links to new hosts without end. Each worker counts for one run."""

    components = (TRAPS,)
    is_trap = True
    meanings = {"subdomains": "its domain has too many hosts (over {})"}

    def __init__(self, context: Context) -> None:
        self._limit = context.config.trap_limits["subdomains"]
        self._admitted = PackedTable(KEY_BYTES)
        self._counts: Bounded[str, int] = Bounded(100_000)

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.waiting is not None

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        host = candidate.url.host
        if host.count(".") < 2 or host[-1].isdigit() or key_of(host) in self._admitted:
            return None
        domain = registrable_domain(host)
        count = self._counts.pop(domain, 0)  # put back last, so that a busy domain is not forgotten
        if self._counts.put(domain, count + 1) > self._limit:
            return Decision(DROP, "subdomains", f"*.{domain}", self._limit)
        self._admitted.put(key_of(host))
        return None


class RedirectLoops(Rule):
    meanings = {"redirect_loop": "it redirects in a loop"}

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.waiting is not None

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        if candidate.returns <= _RETURNS:
            return None
        return Decision(DROP, "redirect_loop", None, len(candidate.redirects))
