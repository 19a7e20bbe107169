"""Take the steps that the rules have asked for."""

from scrapy import Request
from scrapy.crawler import Crawler

from .._bounded import Bounded
from .._policy import plan
from .._policy.context import Context
from .._stores.labels import Lane
from .._urls.keys import key_of
from .events.decisions import DecisionStream
from .job.queue import RequestQueue
from .job.storage import Storage
from .own_requests import own_request, resent
from .requests import RequestReader
from .unstable import internals

_RECENT = 50_000  # URLs: enough for a large site's menus and the listings in hand


class Planner:
    def __init__(
        self,
        crawler: Crawler,
        context: Context,
        queue: RequestQueue,
        reader: RequestReader,
        decisions: DecisionStream,
        storage: Storage,
    ) -> None:
        self._crawler = crawler
        self._plan = context.plan
        self._has_scheduler = context.installed.scheduler
        self._queue = queue
        self._reader = reader
        self._decisions = decisions
        self._storage = storage
        # The URLs of plain GETs that were marked lately, and whether each is sure to be fetched.
        self.recent_links: Bounded[str, bool] = Bounded(_RECENT)
        self.lets_spider_idle = False

    def run(self) -> bool:
        """Take the steps in order, and return whether there were any. An error ends them all."""
        if not self._plan:
            return False
        steps, self._plan[:] = self._plan[:], []
        for step in steps:
            self._take(step)
        return True

    def _take(self, step: plan.Step) -> None:
        match step:
            case plan.Release(source, target, is_sample):
                self._queue.release(source, target, is_sample=is_sample)
            case plan.Move(entry, target):
                self._queue.move(entry, target)
            case plan.Discard(lane):
                self._queue.drop_lane(lane)
            case plan.Copy(request, key, lane):
                self._push(request.copy(), lane, key)
            case plan.Resend(request, note, lane, decision):
                self._push(again := resent(request, note), lane)
                if decision:
                    self._decisions.announce(again, decision)
            case plan.Ask(model, note) if self._has_scheduler:
                self._push(own_request(model, note))
            case plan.Ask(model, note):  # another scheduler might not be able to store it
                internals.download(self._crawler, own_request(model, note))
            case plan.ForgetLinks():
                self.recent_links.clear()
            case plan.SaveAndPost(table, name, value):
                self._storage.save()
                self._storage.store.control.post(table, name, value)
            case plan.LetSpiderIdle():
                self.lets_spider_idle = True

    def _push(self, request: Request, lane: Lane | None = None, key: bytes = b"") -> None:
        candidate = self._reader.read(request)
        candidate.key = key or key_of(candidate.url.text)
        if (entry := self._queue.push(request, candidate, None, lane=lane)) and not lane:
            self._queue.count("enqueued", entry)
