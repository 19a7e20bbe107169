"""Stop a domain that answers to any name, and links to new ones without end."""

from __future__ import annotations

from ..._bounded import Bounded
from ..._packed import PackedTable
from ..._urls.hosts import registrable_domain
from ..._urls.keys import KEY_BYTES, key_of
from ..candidate import Candidate
from ..context import Context
from ..decision import DROP, Decision
from ..rule import TRAPS, Rule


class Subdomains(Rule):
    """Counts in each worker for itself, within one run."""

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

    def on_enqueue(self, one: Candidate) -> Decision | None:
        host = one.url.host
        if host.count(".") < 2 or host[-1].isdigit() or key_of(host) in self._admitted:
            return None
        domain = registrable_domain(host)
        count = self._counts.pop(domain, 0)  # put back last, so that a busy domain is not forgotten
        if self._counts.put(domain, count + 1) > self._limit:
            return Decision(DROP, "subdomains", f"*.{domain}", self._limit)
        self._admitted.put(key_of(host))
        return None
