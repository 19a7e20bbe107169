"""What an idle crawl does to end its round. One worker does it, and the others wait."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy import Request

from .._reporting.advice import command
from .._reporting.rounds import round_lines
from .._rounds.content import made_up
from .._rounds.ending import Check, Ending, plan_sample
from .._rounds.numbering import Numbering
from .._rounds.records import LEADS, NEEDS_PARENT, OF_CONTENT
from .._rounds.round import CHECK, GONE, PROBE, Round, Target
from .._stores.base import QUEUED, UNCHANGED
from .._stores.labels import DUE_NOW, OWED, ROUND_SAMPLE, Lane
from .._urls.canonical import Url
from . import internals
from . import note as notes
from .alerts import logger
from .experiments import RecentRequests, copied_meta
from .queue import RequestQueue
from .recrawl import OWED_LANE, Recrawl
from .recrawl_reading import RecrawlReader
from .requests import RequestReader
from .storage import Storage

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


class RecrawlEnding:
    def __init__(
        self,
        crawler: Crawler,
        this_round: Round,
        numbering: Numbering,
        *,
        recrawl: Recrawl,
        parse: Callable[[str], Url],
        reader: RequestReader,
        round_reader: RecrawlReader,
        recent: RecentRequests,
        queue: RequestQueue,
        storage: Storage,
        on_change: Callable[[str, str], object],
        may_probe: bool,
    ) -> None:
        self._crawler = crawler
        self._histories = this_round.histories
        self._ending = Ending(this_round.histories, this_round.number)
        self._numbering = numbering
        self._recrawl = recrawl
        self._parse = parse
        self._reader = reader
        self._round_reader = round_reader
        self._recent = recent
        self._queue = queue
        self._storage = storage
        self._on_change = on_change
        self._may_probe = may_probe
        self._drawn: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._ended_at: int | None = None  # the count of cleared requests then

    def goes_on(self) -> bool:
        """Whether the round has more to do, now or once another worker is done."""
        if self._ended_at == self._recrawl.cleared:
            return False
        self._round_reader.redigest()
        self._histories.sites.sync_now()
        if not self._numbering.ended_by_another():
            if not self._numbering.may_end() or self._numbering.has_work() or self._queue_more():
                return True
            self._finish()
        self._ended_at = self._recrawl.cleared
        return False

    def _waiting(self) -> dict[str, dict[int, int]]:
        sites: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for name, size in self._queue.lanes(UNCHANGED).items():
            if (lane := Lane.parse(name)).slot != OWED_LANE:
                sites[lane.host][int(lane.slot)] = size
        return sites

    def _queued(self, site: str, flag: str) -> Lane:
        return Lane(QUEUED, self._parse(f"http://{site}/").host, "", flag)

    def _queue_more(self) -> bool:
        owed = [name for name in self._queue.lanes(UNCHANGED) if Lane.parse(name).slot == OWED_LANE]
        for name in owed:
            self._queue.release_lane(name, self._queued(Lane.parse(name).host, OWED))
        return bool(owed) or self._probe() or self._sample() or self._check()

    def _probe(self) -> bool:
        examples = list(self._ending.to_probe()) if self._may_probe else []
        self._may_probe = False
        for site, record in examples:
            if (url := made_up(self._parse(record.url))) and site in self._recent.by_site:
                key = self._round_reader.key_of(self._parse(url))
                self._ask(PROBE, Check(site, key, record), url)
        return bool(examples)

    def _sample(self) -> bool:
        has_drawn = False
        for site, waiting in self._waiting().items():
            plan = plan_sample(self._histories[site], waiting, self._drawn[site])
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
            self._ask(CHECK, check, check.record.url)
        return bool(checks)

    def _ask(self, reason: str, check: Check, url: str) -> None:
        """No callback has made this request, so it is modelled on the site's last."""
        site, key, record, is_for_spider = check
        shape = self._histories[site].notes.get(f"shape {record.shape}", "")
        model = self._recent.by_site.get(site) or Request(url)
        meta = {key: value for key, value in copied_meta(model).items() if key != "rule"}
        request = model.replace(
            url=url, callback=None, errback=None, cb_kwargs={}, meta=meta, dont_filter=False
        )
        is_whole = is_for_spider and not record.flags & NEEDS_PARENT
        is_delivered = is_whole and internals.set_callback(self._crawler, request, shape)
        target = Target(site, key, url, shape, record.flags & ~(LEADS | OF_CONTENT))
        role = notes.KNOWN if is_delivered else notes.UNDELIVERED
        request.meta[notes.KEY] = tuple(notes.Note(url=url, role=role, visit=[reason, *target]))
        if reason == PROBE:  # any status is an answer, and no failure
            request.meta.update(dont_redirect=True, dont_retry=True, handle_httpstatus_all=True)
        one = self._reader.read(request)
        one.key = key.to_bytes(8, "big")
        self._queue.push(request, one, None)

    def _finish(self) -> None:
        tally = self._ending.finish(
            self._waiting(),
            lambda url: self._round_reader.key_of(self._parse(url)),
            lambda url: self._on_change(url, GONE),
        )
        for name in self._queue.lanes(UNCHANGED):
            self._queue.drop_lane(name)
        self._storage.save()
        self._numbering.end(tally._asdict())

    def close(self) -> None:
        store, settings = self._storage.store, self._crawler.settings
        is_for_ever = not settings.getint("HTTPCACHE_EXPIRATION_SECS")
        is_dummy = "DummyPolicy" in str(settings["HTTPCACHE_POLICY"])
        if settings.getbool("HTTPCACHE_ENABLED") and is_dummy and is_for_ever:
            logger.warning(
                "The HTTP cache keeps pages for ever, so a round sees no change in them. "
                "Set HTTPCACHE_EXPIRATION_SECS to less than the time between rounds"
            )
        if self._ended_at is not None:
            store.shrink()  # the round's requests took several times the room of its records
        for level, line in round_lines(self._numbering.current, command("changes", store)):
            logger.log(level, "%s", line, extra={"spider": self._crawler.spider})
