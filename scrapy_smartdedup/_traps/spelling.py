"""The rules that need only the URL, in the order in which they are asked."""

from __future__ import annotations

from collections.abc import Mapping

from .._decision import Decision
from .._urls.canonical import Url
from .nesting import nested_url
from .parameters import repeated_parameters
from .segments import repeated_segments
from .size import too_deep, too_long

RULES = (too_long, too_deep, repeated_segments)
QUERY_RULES = (repeated_parameters, nested_url)  # asked only of a URL that has a query
_ALL = (*RULES, *QUERY_RULES)


def trap_in(url: Url, limits: Mapping[str, int]) -> Decision | None:
    for rule in _ALL if url.pairs else RULES:
        if decision := rule(url, limits):
            return decision
    return None
