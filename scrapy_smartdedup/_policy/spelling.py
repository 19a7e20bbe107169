"""Drop a request for its URL alone: by the deny list, or as a trap."""

from __future__ import annotations

from .candidate import Candidate
from .context import Context
from .decision import DROP, Decision
from .rule import TRAPS, Hold, Rule
from .traps.nesting import nested_url
from .traps.parameters import repeated_parameters
from .traps.segments import repeated_segments
from .traps.size import too_deep, too_long

_RETURNS = 3  # times that redirects may lead to one URL: a cookie or a login, but not a loop


class DenyList(Rule):
    components = (TRAPS,)
    meanings = {"deny": "the deny list matches it"}

    def on_enqueue(self, one: Candidate) -> Decision | None:
        lists = self._context.lists
        return lists.denial(one.raw, one.url) if lists.deny else None

    def on_dequeue(self, one: Candidate) -> Hold | None:
        """Look again, as an operator may have added to the list."""
        denial = self.on_enqueue(one)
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

    def on_enqueue(self, one: Candidate) -> Decision | None:
        url = one.url
        return (
            too_long(url, self._limits["url_length"])
            or too_deep(url, self._limits["depth"])
            or repeated_segments(url)
            or repeated_parameters(url)
            or nested_url(url)
        )


class RedirectLoops(Rule):
    meanings = {"redirect_loop": "it redirects in a loop"}

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.waiting is not None

    def on_enqueue(self, one: Candidate) -> Decision | None:
        if one.returns <= _RETURNS:
            return None
        return Decision(DROP, "redirect_loop", None, len(one.redirects))
