"""A chain of links that steps through dates, in either direction."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from .._urls.canonical import Url
from .._urls.dates import DATE, undated


@lru_cache(maxsize=4096)
def template(target: str) -> str:
    return undated(target[:2100])


def calendar_limit(parent: Url, child: Url, limits: Mapping[str, int]) -> int | None:
    """How many empty steps may lie behind this link, if it is a step of a calendar."""
    is_step = DATE in template(parent.target) and DATE in template(child.target)
    return limits["calendar_steps"] if is_step else None
