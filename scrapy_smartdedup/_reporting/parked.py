"""Count what stays parked, by site and kind."""

from collections import Counter, defaultdict
from collections.abc import Callable

from .._learner.learner import Description, Learner
from .._policy.decision import PARK, Decision
from .._stores.labels import Lane
from .outcome import Family, ParkedSite

_NOT_JUDGED = Description(Decision(PARK, "deferred", "(not yet judged)"))
_EXAMPLES = 20  # of the largest families; each costs a call to the store


def parked_sites(
    lanes: Counter[str], learner: Learner | None, example_in: Callable[[str], str]
) -> list[ParkedSite]:
    """Return the largest site first, and in it the largest family."""
    by_site: defaultdict[str, list[Family]] = defaultdict(list)
    for at, (name, size) in enumerate(lanes.most_common()):
        site, kind = (lane := Lane.parse(name)).host, lane.slot
        why, tried, is_doubtful = learner.describe(site, kind) if learner and kind else _NOT_JUDGED
        example = example_in(name) if at < _EXAMPLES else ""
        by_site[site].append(
            Family(site, why.rule, why.pattern or "", size, tried, example, is_doubtful)
        )
    sites = [
        ParkedSite(site, some, learner.sites[site].auditor.statement() if learner else None)
        for site, some in by_site.items()
    ]
    return sorted(sites, key=lambda site: -site.size)
