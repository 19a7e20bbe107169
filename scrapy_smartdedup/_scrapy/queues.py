"""Scrapy's requests in a store's frontier. One that cannot be serialised waits in memory."""

from __future__ import annotations

import logging
import pickle
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from scrapy import Request
from scrapy.utils.request import request_from_dict

from .._errors import SettingError
from .._stores.base import QUEUED, Entry, Frontier
from .._stores.labels import Label, Lane, Orders
from .._stores.memory import MemoryFrontier, MemorySeen
from .meta import callback_of, parent_of
from .runtime import Runtime

_START_RANK = 255  # as in Scrapy, start requests go after others of their priority, in their order


class Queues:
    def __init__(self, runtime: Runtime) -> None:
        settings, store = runtime.crawler.settings, runtime.store
        self._runtime = runtime
        self._stored = store.frontier
        self._local = MemoryFrontier(MemorySeen()) if store.is_durable else store.frontier
        self._frontiers = list(dict.fromkeys([self._local, self._stored]))
        self._orders = Orders()
        kinds = (
            ["MEMORY", "DISK"] if store.is_shared else ["DISK" if store.is_durable else "MEMORY"]
        )
        names = [str(settings.get(f"SCHEDULER_{kind}_QUEUE")) for kind in kinds]
        self._is_fifo = "fifo" in f"{names}{settings.get('SCHEDULER_QUEUE_CLASS')}".lower()
        self._has_start_queue = bool(settings.get(f"SCHEDULER_START_{kinds[0]}_QUEUE"))
        self.serializer: Any = settings.get("SCHEDULER_SERIALIZER") or pickle
        if isinstance(self.serializer, str):
            try:
                self.serializer = import_module(self.serializer)
            except ImportError as error:
                raise SettingError(f"SCHEDULER_SERIALIZER must name a module: {error}") from None

    def lane_of(self, request: Request) -> Lane:
        host = self._runtime.parse(request.url).host
        slot = request.meta.get("download_slot")
        return Lane(QUEUED, host, "" if slot in (None, host) else str(slot))

    def push(
        self,
        request: Request,
        key: bytes,
        lane: Lane,
        *,
        rank: int = 0,
        if_new: bool = False,
        max_age: float | None = None,
        wall: int = 0,
    ) -> Entry | None:
        is_start = self._has_start_queue and bool(request.meta.get("is_start_request"))
        rank = _START_RANK if is_start else rank
        order = self._orders.next(request.priority, rank, key, fifo=self._is_fifo or is_start)
        slot = self.lane_of(request).slot
        label = Label(request.url, parent_of(request), callback_of(request), slot, wall)
        entry = Entry(str(lane), order, str(label), request)
        if self._local is not self._stored:
            if (data := self._dump(request)) is None:
                return self._push_local(entry, if_new, max_age)
            entry = entry._replace(payload=data)
        return entry if self._stored.push(entry, if_new=if_new, max_age=max_age) else None

    def _push_local(self, entry: Entry, if_new: bool, max_age: float | None) -> Entry | None:
        runtime, is_new = self._runtime, True
        with runtime.guarded():
            is_new = runtime.store.seen.add(entry.key, max_age)
        if if_new and not is_new:
            return None
        runtime.herald.stats.inc_value("scheduler/unserializable")
        runtime.herald.count("queue/unserializable")
        return entry if self._local.push(entry) else None

    def _dump(self, request: Request) -> bytes | None:
        try:
            fields = request.to_dict(spider=self._runtime.crawler.spider)
            # As text, so that JSON can hold them too.
            fields["body"] = fields["body"].decode("latin-1")
            fields["headers"] = {
                name.decode("latin-1"): [value.decode("latin-1") for value in values]
                for name, values in fields["headers"].items()
            }
            if self.serializer is pickle:
                return pickle.dumps(fields, protocol=5)
            data = self.serializer.dumps(fields)
        except Exception as error:  # a serializer may raise anything
            self._runtime.herald.say_once(
                logging.WARNING,
                "A request cannot be serialised, so it waits in memory and will not survive a stop "
                "or a crash: %s. More such are only counted",
                error,
            )
            return None
        return data.encode() if isinstance(data, str) else bytes(data)

    def load(self, entry: Entry) -> Request | None:
        if isinstance(entry.payload, Request):
            return entry.payload
        try:
            fields = self.serializer.loads(entry.payload)
            fields["body"] = fields["body"].encode("latin-1")
            fields["headers"] = {
                name.encode("latin-1"): [value.encode("latin-1") for value in values]
                for name, values in fields["headers"].items()
            }
            return request_from_dict(fields, spider=self._runtime.crawler.spider)
        except Exception as error:  # a serializer may raise anything
            self._runtime.herald.count("queue/unreadable")
            self._runtime.herald.say_once(
                logging.ERROR,
                "A stored request cannot be loaded, and is left in the store: %r",
                error,
            )
            return None

    def _home(self, entry: Entry) -> Frontier:
        return self._local if isinstance(entry.payload, Request) else self._stored

    def head(self, lane: str) -> bytes | None:
        return min(filter(None, (one.head(lane) for one in self._frontiers)), default=None)

    def take(self, lane: str) -> Entry | None:
        local = self._local.head(lane)
        is_local_first = local and local <= (self._stored.head(lane) or local)
        return (None if is_local_first else self._stored.take(lane)) or self._local.take(lane)

    def finish(self, entry: Entry) -> None:
        self._home(entry).finish(entry)

    def move(self, entry: Entry, lane: Lane | str) -> None:
        self._home(entry).move(entry, str(lane))

    def lanes(self, kind: str) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for frontier in self._frontiers:
            sizes.update(frontier.lanes(kind))
        return sizes

    def scan(self, lane: str) -> Iterator[Entry]:
        for frontier in self._frontiers:
            yield from frontier.scan(lane)
