"""Parked requests: a lane for each site and kind, looked at again when the site is idle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from scrapy import Request

from ..._policy.decision import DUPLICATE, PARK, RELEASE, Decision
from ..learner import Description, Learner
from ..links import Link
from ..._reporting.outcome import Family, ParkedSite
from ..._stores.base import PARKED, QUEUED, Entry
from ..._stores.labels import RELEASED, SAMPLED, Label, Lane
from ..._policy.lists import Lists
from ..._urls.canonical import Url
from ..._policy.candidate import Candidate
from ..._scrapy.events.decisions import DecisionStream
from .requests import Experiments
from ..._policy.note import REFETCH, REPLACEMENT, SAMPLE, amend, note_in
from ..._scrapy.job.queue import RequestQueue, url_of
from ..._scrapy.requests import RequestReader

_RELEASES = {RELEASED: Decision(RELEASE, "evidence"), SAMPLED: Decision(RELEASE, "probe")}
_NOT_JUDGED = Description(Decision(PARK, "deferred", "(not yet judged)"))
_EXAMPLES = 20  # of the largest families; each costs a call to the store


class Parking:
    def __init__(
        self,
        learner: Learner | None,
        queue: RequestQueue,
        experiments: Experiments,
        decisions: DecisionStream,
        lists: Lists,
        parse: Callable[[str], Url],
        reader: RequestReader,
    ) -> None:
        """Without a learner, all that an earlier run parked is released."""
        self._learner = learner
        self._queue = queue
        self._experiments = experiments
        self._decisions = decisions
        self._lists = lists
        self._parse = parse
        self._reader = reader
        self.wait = 0.0  # seconds after the last review, when a wall is due for another try

    def lane_for(self, one: Candidate, kind: str) -> Lane:
        """The lane of a request that is being parked."""
        if self._learner:
            self._learner.parked(one.link, kind)
        return Lane(PARKED, one.url.netloc, kind)

    def comes_back(self, request: Request, flag: str) -> bool:
        """False if an equal request was queued in its place while it was parked."""
        role, learner = note_in(request.meta).role, self._learner
        if role in (REPLACEMENT, REFETCH) or flag not in _RELEASES:
            return True
        if learner and learner.is_needless(self._parse(request.url)):
            self._decisions.announce(request, DUPLICATE)
            return False
        if flag == SAMPLED:
            amend(request.meta, role=SAMPLE)
        return True

    def announce_release(self, request: Request, flag: str) -> None:
        if flag in _RELEASES:
            self._decisions.announce(request, _RELEASES[flag])

    def _by_site(self, lanes: Mapping[str, int]) -> dict[str, dict[str, int]]:
        sites: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for name, size in lanes.items():
            lane = Lane.parse(name)
            if lane.slot and self._learner:
                sites[lane.host][lane.slot] = size
            else:  # parked by version 1, or in another mode
                self._queue.release_lane(name, self._queued(lane.host, RELEASED))
        return sites

    def _queued(self, site: str, flag: str) -> Lane:
        return Lane(QUEUED, self._parse(f"http://{site}/").host, "", flag)

    def review(self, hosts: Collection[str] | None = None) -> None:
        """Queue what the learner releases, and the samples that it asks for."""
        if hosts is None:
            self._review_lanes(None, self._queue.lanes(PARKED))
        else:  # other sites are being crawled, so this must not wait for the store
            self._queue.parked_lanes(hosts, partial(self._review_lanes, hosts))

    def _review_lanes(self, hosts: Collection[str] | None, lanes: Mapping[str, int]) -> None:
        self.wait = 0
        for site, kinds in self._by_site(lanes).items():
            if self._learner and (hosts is None or self._queued(site, "").host in hosts):
                self._review(self._learner, site, kinds)

    def _review(self, learner: Learner, site: str, kinds: dict[str, int]) -> None:
        review = learner.review(site, kinds)
        if review.recheck and not self._recheck(learner, site, review.recheck):
            review = learner.review(site, kinds)
        for kind in review.samples:
            self._queue.release_sample(str(Lane(PARKED, site, kind)), self._queued(site, SAMPLED))
        for kind in review.release:
            self._queue.release_lane(str(Lane(PARKED, site, kind)), self._queued(site, RELEASED))
        self._experiments.run(site)
        self.wait = min(filter(None, [self.wait, review.wait]), default=0)

    def _recheck(self, learner: Learner, site: str, kinds: Iterable[str]) -> int:
        """Release the requests that are no longer parked where they belong, and count them."""
        count = 0
        for kind in kinds:
            for entry in list(self._queue.scan(str(Lane(PARKED, site, kind)))):
                if learner.is_misplaced(self._link_in(entry), kind):
                    self._queue.move(entry, self._queued(site, RELEASED))
                    count += 1
        return count

    def _link_in(self, entry: Entry) -> Link:
        if isinstance(entry.payload, Request):
            return self._reader.read(entry.payload).link
        label = Label.parse(entry.label)
        parent = self._parse(label.parent) if label.parent else None
        return Link(self._parse(label.url), parent, label.callback, label.place)

    def release_wanted(self, *, by_rules: bool = False) -> None:
        """Queue the stored requests that the allow list, or a rule file, now lets through."""
        learner = self._learner if by_rules else None
        for name in self._queue.lanes(PARKED) if self._lists.allow or learner else ():
            for entry in list(self._queue.scan(name)):
                if self._lists.allows(url_of(entry)) or (
                    learner and not learner.decide(self._link_in(entry))
                ):
                    self._queue.move(entry, self._queued(Lane.parse(name).host, RELEASED))

    def census(self) -> list[ParkedSite]:
        """What stays parked, the largest site and family first."""
        sizes: defaultdict[str, dict[str, int]] = defaultdict(dict)
        lanes = self._queue.lanes(PARKED)
        shown = {Lane.parse(name)[1:3]: name for name, _ in lanes.most_common(_EXAMPLES)}
        for name, size in lanes.most_common():
            _, site, kind, _ = Lane.parse(name)
            sizes[site][kind] = sizes[site].get(kind, 0) + size
        sites, learner = [], self._learner
        for site, kinds in sizes.items():
            families = []
            for kind, size in kinds.items():
                why, tried, is_doubtful = (
                    learner.describe(site, kind) if learner and kind else _NOT_JUDGED
                )
                entry = self._queue.sample(shown[site, kind]) if (site, kind) in shown else None
                example = url_of(entry) if entry else ""
                families.append(
                    Family(site, why.rule, why.pattern or "", size, tried, example, is_doubtful)
                )
            sites.append(ParkedSite(site, families, learner.audit(site) if learner else None))
        return sorted(sites, key=lambda site: -site.size)
