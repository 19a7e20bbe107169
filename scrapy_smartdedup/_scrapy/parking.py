"""Park requests that the evidence speaks against, and look at them again when the crawl is idle."""

from __future__ import annotations

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from scrapy import Request

from .._content.links import Link
from .._decision import PARK, RELEASE, Decision
from .._stores.base import PARKED, QUEUED, Entry
from .._stores.labels import PROBE, RELEASED, WALLED, WALLED_FOR_GOOD, Label, Lane
from .._urls.keys import key_of
from .meta import SWITCH, callback_of, is_page, item_part_in, note_of, parent_of, redirects_of
from .queues import Queues
from .runtime import Runtime

WALL = Decision(PARK, "wall", "(a login, challenge or 503 page)")
_BRIEF = "b"  # a lane that is looked at often, and so kept apart from the large one
_SAMPLE = 800
_PER_PATTERN = 4  # sampled whatever the stride


class Family(NamedTuple):
    site: str
    rule: str
    pattern: str
    size: int
    samples: int
    example: str


class _Waiting(NamedTuple):
    entry: Entry
    label: Label
    link: Link
    why: Decision


@dataclass
class _Look:
    """What a look at a whole lane found. Probes are drawn from its sample, to spare more looks."""

    state: tuple[int, int]
    stride: int
    sample: list[_Waiting] = field(default_factory=list)
    sizes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by rule and pattern


class Parking:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._queues = runtime.part(Queues)
        is_on = runtime.config.mode == "adaptive" and runtime.has_dupefilter
        self.evidence = runtime.evidence if is_on else None
        self._looks: dict[str, _Look] = {}
        self.wait = 0.0  # seconds after the last look, when a wall is due for another try

    def link_of(self, request: Request, url: str | None = None) -> Link:
        parse, parent = self._runtime.parse, parent_of(request)
        return Link(
            parse(url or request.url), parse(parent) if parent else None, callback_of(request)
        )

    def may_park(self, request: Request) -> bool:
        """The spider's author knows best."""
        runtime = self._runtime
        if request.method != "GET" or runtime.is_exempt(request) or not is_page(request):
            return False
        if SWITCH not in request.meta and (part := item_part_in(request)):
            runtime.herald.say_once(
                logging.INFO,
                "Requests with %s may carry half an item, so they are never parked. "
                "If they do not, give them meta['smart_dedup'] = True",
                part,
            )
            return False
        return bool(runtime.parse(request.url).host)

    def objection(self, request: Request, *, may_defer: bool = False) -> Decision | None:
        if not self.evidence or redirects_of(request) or note_of(request).get("released") == PROBE:
            return None
        if not self.may_park(request):
            return None
        may_defer = may_defer and not self._runtime.config.dry_run
        return self.evidence.objection(self.link_of(request), may_defer=may_defer)

    def lane_of(self, request: Request, why: Decision) -> Lane:
        flag = _BRIEF if why.rule in ("deferred", "wall") else ""
        return Lane(PARKED, self._runtime.parse(request.url).netloc, "", flag)

    def park_again(self, request: Request, *, for_good: bool = False) -> None:
        """The request met a wall. It is fetched once more if the wall goes."""
        key = key_of(self._runtime.parse(request.url).text)
        if self._runtime.herald.skip(request, WALL):
            lane = self.lane_of(request, WALL)
            self._queues.push(request, key, lane, wall=WALLED_FOR_GOOD if for_good else WALLED)
            self._looks.pop(str(lane), None)

    def _link(self, label: Label) -> Link:
        parse = self._runtime.parse
        return Link(parse(label.url), parse(label.parent) if label.parent else None, label.callback)

    def _why(self, label: Label, link: Link) -> Decision | None:
        if not self.evidence or self._runtime.lists.allows(label.url):
            return None
        return WALL if label.wall else self.evidence.objection(link)

    def reconsider(self, hosts: set[str] | None = None) -> list[Lane]:
        """Queue what is no longer barren, or else some probes. Returns the lanes that gained."""
        gained: set[Lane] = set()
        busy, self.wait = set(), 0
        for name, size in sorted(self._queues.lanes(PARKED).items(), reverse=True):
            site = Lane.parse(name).host
            is_due = hosts is None or self._runtime.parse(f"http://{site}/").host in hosts
            if is_due and site not in busy and (lanes := self._reconsider(name, size)):
                busy.add(site)
                gained.update(lanes)
        return list(gained)

    def _reconsider(self, lane: str, size: int) -> list[Lane]:
        look = self._looks.get(lane)
        if look and look.state == self._state(lane, size):
            return self._probe(look)
        is_unchanged = (
            look and look.stride > 1 and all(self._why(w.label, w.link) for w in look.sample)
        )
        if look and is_unchanged and (gained := self._probe(look)):
            return gained
        free = self._look_at(lane, size)
        return [self._release(*one) for one in free] or self._probe(self._looks[lane])

    def _look_at(self, lane: str, size: int) -> list[tuple[Entry, Label, str]]:
        """Judge all of a lane again, and return what may leave it."""
        free = []
        is_brief = Lane.parse(lane).flag == _BRIEF
        look = self._looks[lane] = _Look(self._state(lane, size), size // _SAMPLE + 1)
        for at, entry in enumerate(self._queues.scan(lane)):
            label = Label.parse(entry.label)
            link = self._link(label)
            # What was deferred is judged as it leaves the queue, which logs its lasting reason.
            if (why := None if is_brief and not label.wall else self._why(label, link)) is None:
                free.append((entry, label, RELEASED))
                continue
            look.sizes[kind := (why.rule, why.pattern or "")] += 1
            if at % look.stride == 0 or look.sizes[kind] <= _PER_PATTERN:
                look.sample.append(_Waiting(entry, label, link, why))
        return free

    def _probe(self, look: _Look) -> list[Lane]:
        if not (evidence := self.evidence):
            return []
        chosen = {*evidence.probes([(one.link, one.why) for one in look.sample], look.stride)}
        if walled := [at for at, one in enumerate(look.sample) if one.label.wall == WALLED]:
            links = [look.sample[at].link for at in walled]
            again, wait = evidence.of(links[0].url).pupil.walls.to_try(links, time.monotonic())
            chosen.update(walled[at] for at in again)
            self.wait = min(self.wait or wait, wait or self.wait)
        gained = [
            self._release(look.sample[at].entry, look.sample[at].label, PROBE) for at in chosen
        ]
        look.sample = [one for at, one in enumerate(look.sample) if at not in chosen]
        return gained

    def release_allowed(self) -> list[Lane]:
        lists, gained = self._runtime.lists, set()
        for name in self._queues.lanes(PARKED) if lists.allow else ():
            for entry in list(self._queues.scan(name)):
                if lists.allows((label := Label.parse(entry.label)).url):
                    gained.add(self._release(entry, label, RELEASED))
        return list(gained)

    def _release(self, entry: Entry, label: Label, flag: str) -> Lane:
        lane = Lane(QUEUED, self._runtime.parse(label.url).host, label.slot, flag)
        self._queues.move(entry, lane)
        return lane

    def _state(self, lane: str, size: int) -> tuple[int, int]:
        changes = self.evidence.sites[Lane.parse(lane).host].ledger.changes if self.evidence else 0
        return size, changes

    def announce_release(self, request: Request, flag: str) -> None:
        self._runtime.herald.announce(
            request, Decision(RELEASE, "probe" if flag == PROBE else "evidence")
        )

    def census(self) -> list[Family]:
        """What stays parked, the largest family first."""
        families = []
        for lane, size in self._queues.lanes(PARKED).items():
            site, look = Lane.parse(lane).host, self._looks.get(lane)
            if look is None or look.sizes.total() != size:
                free = self._look_at(lane, size)
                look = self._looks[lane]
                if free:
                    families.append(
                        Family(site, "deferred", "(not yet judged)", len(free), 0, free[0][1].url)
                    )
            examples = {(one.why.rule, one.why.pattern or ""): one.label.url for one in look.sample}
            for (rule, pattern), count in look.sizes.items():
                example = examples.get((rule, pattern), "")
                families.append(
                    Family(site, rule, pattern, count, self._samples(site, pattern), example)
                )
        return sorted(families, key=lambda family: -family.size)

    def _samples(self, site: str, trait: str) -> int:
        return self.evidence.sites[site].ledger.record(trait).tried if self.evidence else 0
