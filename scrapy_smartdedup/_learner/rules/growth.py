"""Find a chain of links in which each URL is the last one with something put in."""

from collections.abc import Mapping

from ..._urls.canonical import Url

# A page that links to three folders on itself has some hundreds of spellings by then.
_LOOP_STEPS = 3


def insertion(before: str, after: str) -> str:
    """Return what `after` has in one place that `before` lacks, if they differ in no other way."""
    if len(after) <= len(before):
        return ""
    if after.startswith(before):
        return after[len(before) :]
    # Put in at any place, it leaves the start or the end as it was. Most links fail here.
    middle = len(before) * 4 // 5
    if not (after.endswith(before[middle:]) or after.startswith(before[:middle])):
        return ""
    at = next(at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1])
    return after[at : at + len(after) - len(before)] if after.endswith(before[at:]) else ""


def is_loop(url: Url) -> bool:
    """Return whether its path already repeats folder names."""
    names = [segment for segment in url.path.split("/") if segment and not segment.isdigit()]
    return len(names) - len(set(names)) >= 2


def growth_limit(parent: Url, child: Url, limits: Mapping[str, int]) -> int | None:
    """Return how many empty steps may lie behind this link, if it is a step of growth."""
    if not insertion(parent.text, child.text):
        return None
    return min(_LOOP_STEPS, limits["growth_steps"]) if is_loop(child) else limits["growth_steps"]
