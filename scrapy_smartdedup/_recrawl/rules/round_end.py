"""What an idle crawl does to end its round. One worker does it, and the others wait."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.exceptions import DontCloseSpider

from ..content import made_up
from ..ending import Check, Ending, Sampling, plan_sample
from ..numbering import Numbering
from ..records import GONE, LEADS, OF_CONTENT
from ..table import ItemTable, Row
from ..targets import PROBE, Target
from ..._reporting.advice import command
from ..._reporting.rounds import round_lines
from ..._stores.base import QUEUED, UNCHANGED
from ..._stores.labels import DUE_NOW, OWED, ROUND_SAMPLE, Lane
from ..._urls.canonical import Url
from ..._scrapy.unstable import internals
from ..._policy import note as notes
from ..._scrapy.events.alerts import logger
from ..._scrapy.events.decisions import DecisionStream
from ..._learner.rules.requests import RecentRequests
from ..._scrapy.own_requests import anonymous
from ..._scrapy.job.queue import RequestQueue
from .rounds import OWED_LANE, Recrawl
from .reading import RecrawlReader
from ..._scrapy.requests import RequestReader
from ..._scrapy.job.storage import Storage

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


class RecrawlEnding:
    def __init__(
        self,
        crawler: Crawler,
        numbering: Numbering,
        table: ItemTable,
        *,
        recrawl: Recrawl,
        parse: Callable[[str], Url],
        reader: RequestReader,
        round_reader: RecrawlReader,
        recent: RecentRequests,
        queue: RequestQueue,
        storage: Storage,
        decisions: DecisionStream,
        may_probe: bool,
    ) -> None:
        self._crawler = crawler
        self._histories = recrawl.round.histories
        self._table = table
        self._numbering = numbering
        self._recrawl = recrawl
        self._parse = parse
        self._reader = reader
        self._round_reader = round_reader
        self._recent = recent
        self._queue = queue
        self._storage = storage
        self._decisions = decisions
        self._may_probe = may_probe
        self._number = 0
        self._awaits_idle = False
        crawler.signals.connect(self._spider_idle, signals.spider_idle)

    def _begin(self) -> None:
        self._number = self._recrawl.round.number
        self._ending = Ending(self._histories, self._number, keeps_starts=self._recrawl.is_fed)
        self._drawn: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._has_probed = not self._may_probe
        self._idle_at: int | None = None  # the count of the spider's requests, when it was idle

    def goes_on(self) -> bool:
        """Return whether the round has more to do, now or once another worker is done."""
        recrawl, numbering = self._recrawl, self._numbering
        numbering.look()
        if not recrawl.is_open() or (recrawl.is_fed and not recrawl.cleared):
            return False
        if self._number != recrawl.round.number:
            self._begin()
        self._round_reader.redigest(recrawl.round)
        self._histories.sites.sync_now()
        if not numbering.may_end() or numbering.has_work() or self._queue_more():
            return True
        # A spider may ask for more once it is idle, and what it has not linked yet is not gone.
        self._awaits_idle = self._idle_at != recrawl.cleared
        if self._awaits_idle:
            return False
        if not (has_checks := self._check()):
            self._finish()
        return has_checks

    def _spider_idle(self) -> None:
        if self._awaits_idle:
            self._awaits_idle, self._idle_at = False, self._recrawl.cleared
            internals.wake(self._crawler)
            raise DontCloseSpider

    def _waiting(self) -> dict[str, dict[int, int]]:
        sites: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for name, size in self._queue.lanes(UNCHANGED).items():
            if (lane := Lane.parse(name)).slot != OWED_LANE:
                sites[lane.host][int(lane.slot)] = size
        return sites

    def _queued(self, site: str, flag: str) -> Lane:
        return Lane(QUEUED, self._parse(f"http://{site}/").host, "", flag)

    def _queue_more(self) -> bool:
        return self._probe() or self._release_owed() or self._sample()

    def _release_owed(self) -> bool:
        owed = [name for name in self._queue.lanes(UNCHANGED) if Lane.parse(name).slot == OWED_LANE]
        for name in owed:
            self._queue.release_lane(name, self._queued(Lane.parse(name).host, OWED))
        return bool(owed)

    def _probe(self) -> bool:
        examples = [] if self._has_probed else list(self._ending.to_probe())
        self._has_probed = True
        for site, record in examples:
            if url := made_up(self._parse(record.url)):
                key = self._round_reader.key_of(self._parse(url))
                self._ask(Check(site, key, record, PROBE), url)
        return bool(examples)

    def _sample(self) -> bool:
        has_drawn = False
        for site, waiting in self._waiting().items():
            plan = plan_sample(self._histories[site], waiting, self._drawn[site])
            if self._numbering.current.get("is_full"):  # perhaps only since a later worker joined
                plan = Sampling([], list(waiting))
            self._drawn[site].update(plan.samples)
            for shape in plan.samples:
                self._queue.release_sample(
                    str(Lane(UNCHANGED, site, str(shape))), self._queued(site, ROUND_SAMPLE)
                )
            for shape in plan.release:
                self._queue.release_lane(
                    str(Lane(UNCHANGED, site, str(shape))), self._queued(site, DUE_NOW)
                )
            has_drawn |= bool(plan.samples or plan.release)
        return has_drawn

    def _check(self) -> bool:
        checks = self._ending.to_check()
        for check in checks:
            self._ask(check, check.record.url)
        return bool(checks)

    def _ask(self, check: Check, url: str) -> None:
        site, key, record, reason = check
        shape = self._histories[site].notes.get(f"shape {record.shape}", "")
        target = Target(site, key, url, shape, record.flags & ~(LEADS | OF_CONTENT))
        note = notes.Note(url=url, role=notes.UNDELIVERED, visit=[reason, *target])
        request = anonymous(self._recent.by_site.get(site), url, note, dont_redirect=True)
        one = self._reader.read(request)
        one.key = key.to_bytes(8, "big")
        self._queue.push(request, one, None)

    def _finish(self) -> None:
        decisions = self._decisions
        tally, rows, failed, repeats = self._ending.finish(
            self._waiting(),
            lambda url: self._round_reader.key_of(self._parse(url)),
            lambda url: decisions.page_changed(url, GONE),
        )
        self._table.put({key: Row() for key in repeats})
        items = self._table.sweep(
            self._number, rows.__contains__, failed.__contains__, decisions.item_changed
        )
        self._ending.prepare_next()
        for name in self._queue.lanes(UNCHANGED):
            self._queue.drop_lane(name)
        self._storage.save()
        self._numbering.end({**tally._asdict(), "items": items})

    def close(self) -> None:
        store, current = self._storage.store, self._numbering.current
        if self._recrawl.is_late:
            logger.warning(
                "Round %d ended %d s ago, so this worker is taken to be late for it, and has "
                "fetched nothing. To begin a round now, set SMART_DEDUP_ROUND_GAP=0",
                current["round"],
                time.time() - current["ended"],
            )
        elif "ended" in current:
            store.shrink()  # the round's requests took several times the room of its records
        for level, line in round_lines(current, command("changes", store)):
            logger.log(level, "%s", line, extra={"spider": self._crawler.spider})
