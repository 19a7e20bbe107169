"""Park requests that the evidence speaks against, and look at them again when the crawl is idle."""

from __future__ import annotations

import logging
from collections import Counter
from typing import NamedTuple

from scrapy import Request

from .._content.links import Link
from .._decision import PARK, RELEASE, Decision
from .._stores.base import PARKED, QUEUED, Entry
from .._stores.labels import PROBE, RELEASED, Label, Lane
from .._urls.keys import key_of
from .meta import SWITCH, callback_of, is_page, item_part_in, note_of, parent_of, redirects_of
from .queues import Queues
from .runtime import Runtime

WALL = Decision(PARK, "wall", "(a login or challenge page)")


class Family(NamedTuple):
    site: str
    rule: str
    pattern: str
    size: int
    samples: int
    example: str


class Parking:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._queues = runtime.part(Queues)
        is_on = runtime.config.mode == "adaptive" and runtime.has_dupefilter
        self.evidence = runtime.evidence if is_on else None
        self._settled: dict[str, tuple[int, ...]] = {}  # lanes in which a look changed nothing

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

    def lane_of(self, request: Request) -> Lane:
        return Lane(PARKED, self._runtime.parse(request.url).netloc)

    def park_again(self, request: Request) -> None:
        """The request met a wall. It is fetched once more if the wall goes."""
        key = key_of(self._runtime.parse(request.url).text)
        if self._runtime.herald.skip(request, WALL):
            self._queues.push(request, key, self.lane_of(request), is_walled=True)

    def _link(self, label: Label) -> Link:
        parse = self._runtime.parse
        return Link(parse(label.url), parse(label.parent) if label.parent else None, label.callback)

    def _why(self, label: Label, link: Link) -> Decision | None:
        if not self.evidence or self._runtime.lists.allows(label.url):
            return None
        return WALL if label.is_walled else self.evidence.objection(link)

    def reconsider(self) -> list[Lane]:
        """Queue what is no longer barren, or else some probes. Returns the lanes that gained."""
        gained = set()
        for name, size in self._queues.lanes(PARKED).items():
            if self._settled.get(name) == self._state(name, size):
                continue
            released = self._choose(name)
            for entry, label, flag in released:
                gained.add(self._release(entry, label, flag))
            if not released:
                self._settled[name] = self._state(name, size)
        return list(gained)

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

    def _state(self, lane: str, size: int) -> tuple[int, ...]:
        changes = self.evidence.sites[Lane.parse(lane).host].ledger.changes if self.evidence else 0
        return size, changes

    def _choose(self, lane: str) -> list[tuple[Entry, Label, str]]:
        free, barren, reasons = [], [], []
        for entry in self._queues.scan(lane):
            label = Label.parse(entry.label)
            why = self._why(label, link := self._link(label))
            if why is None:
                free.append((entry, label, RELEASED))
            elif why is WALL and self.evidence:
                if self.evidence.of(link.url).judge.recovery(link) is not None:
                    free.append((entry, label, PROBE))
            else:
                barren.append((entry, label, PROBE))
                reasons.append((link, why))
        if free or not self.evidence:
            return free
        return [barren[at] for at in self.evidence.probes(reasons)]

    def announce_release(self, request: Request, flag: str) -> None:
        self._runtime.herald.announce(
            request, Decision(RELEASE, "probe" if flag == PROBE else "evidence")
        )

    def census(self) -> list[Family]:
        """What stays parked, the largest family first."""
        sizes: Counter[tuple[str, str, str]] = Counter()
        examples = {}
        for lane in self._queues.lanes(PARKED):
            site = Lane.parse(lane).host
            for entry in self._queues.scan(lane):
                label = Label.parse(entry.label)
                why = self._why(label, self._link(label)) or Decision(
                    PARK, "deferred", "(deferred)"
                )
                sizes[site, why.rule, why.pattern or ""] += 1
                examples[site, why.rule, why.pattern or ""] = label.url
        return [
            Family(*key, size, self._samples(key[0], key[2]), examples[key])
            for key, size in sizes.most_common()
        ]

    def _samples(self, site: str, trait: str) -> int:
        return self.evidence.sites[site].ledger.record(trait).tried if self.evidence else 0
