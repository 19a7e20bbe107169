"""Keep Scrapy's requests in a store's frontier. One that cannot be serialised waits in memory."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from scrapy import Request
from scrapy.crawler import Crawler

from ..._limits.rotation import Rotation
from ..._policy.candidate import Candidate
from ..._policy.note import OURS, REFETCH
from ..._stores.base import MOVED_AT_ONCE, PARKED, QUEUED, Entry, Frontier
from ..._stores.labels import PRIORITY_BYTES, Label, Lane, Orders
from ..._stores.memory import MemoryFrontier, MemorySeen
from ..events.alerts import Alerts
from ..requests import RequestReader
from .serializer import RequestSerializer
from .storage import Storage

_START_RANK = 255  # as in Scrapy, start requests go after others of their priority, in their order
_RELEASE_SECONDS = 0.03  # of moving requests between lanes, before the reactor gets a turn


class RequestQueue:
    def __init__(
        self,
        crawler: Crawler,
        storage: Storage,
        alerts: Alerts,
        reader: RequestReader,
        *,
        has_scheduler: bool,
    ) -> None:
        settings, store = crawler.settings, storage.store
        assert crawler.stats is not None
        self._stats = crawler.stats
        self._storage = storage
        self._alerts = alerts
        self.serializer = RequestSerializer(crawler, is_shared=store.is_shared)
        self._reader = reader
        self._has_scheduler = has_scheduler
        self._stored_in = "redis" if store.is_shared else "disk"  # in Scrapy's `scheduler/` stats
        self.rotation = Rotation()  # of the queued lanes, under our scheduler
        # Scrapy's other priority queue serves sites in turn, and priorities within each.
        self._by_priority = "DownloaderAware" not in str(settings["SCHEDULER_PRIORITY_QUEUE"])
        self._stored = store.frontier
        self._local = MemoryFrontier(MemorySeen()) if store.is_durable else store.frontier
        self._frontiers = list(dict.fromkeys([self._local, self._stored]))
        self._orders = Orders()
        self._releases: deque[tuple[str, str, bool]] = deque()
        kinds = ["MEMORY"] * (store.is_shared or not store.is_durable) + ["DISK"] * store.is_durable
        names = [str(settings.get(f"SCHEDULER_{kind}_QUEUE")) for kind in kinds]
        self._is_fifo = "fifo" in f"{names}{settings.get('SCHEDULER_QUEUE_CLASS')}".lower()
        start_queue = settings.get(f"SCHEDULER_START_{kinds[0]}_QUEUE")
        self._has_start_queue = bool(start_queue)
        self._is_start_fifo = "lifo" not in str(start_queue).lower()

    def __len__(self) -> int:
        return self.waiting(QUEUED)

    def push(
        self,
        request: Request,
        candidate: Candidate,
        key: bytes | None,
        *,
        lane: Lane | None = None,
    ) -> Entry | None:
        """Queue a request: with a key, only if that is new. Without one, nothing is marked."""
        entry = self._entry(request, candidate, key or candidate.key, lane)
        home = self._home(entry)
        if key and home is self._stored:
            if not home.push_if_new(entry, candidate.max_age):
                return None
        elif key and not self.mark(key, candidate.max_age):
            return None
        else:
            home.push(entry)
        self._gained(entry.lane)
        return entry

    def offer(
        self,
        request: Request,
        candidate: Candidate,
        key: bytes,
        then: Callable[[Entry | None], None],
    ) -> None:
        """Push without a wait for the store. `then` gets the result, now or later."""
        entry = self._entry(request, candidate, key, None)
        if self._home(entry) is self._stored:
            self._stored.offer(
                entry, lambda is_new: then(entry if is_new else None), candidate.max_age
            )
        elif self.mark(key, candidate.max_age):
            self._local.push(entry)
            then(entry)
        else:
            then(None)
        self._gained(entry.lane)

    def _entry(
        self, request: Request, candidate: Candidate, key: bytes, lane: Lane | None
    ) -> Entry:
        slot = request.meta.get("download_slot")
        slot = "" if slot is None or slot == candidate.url.host else str(slot)
        name = str(lane or Lane(QUEUED, candidate.url.host, slot))
        is_start = self._has_start_queue and bool(request.meta.get("is_start_request"))
        rank, is_fifo = (
            (_START_RANK, self._is_start_fifo) if is_start else (candidate.rank, self._is_fifo)
        )
        order = self._orders.next(request.priority, rank, key, fifo=is_fifo)
        if self._local is self._stored:
            return Entry(name, order, "", request)
        data = None if candidate.note.role in OURS else self._dump(request)
        return Entry(name, order, str(_label(candidate, slot)), data or request)

    def _gained(self, lane: str) -> None:
        if self._has_scheduler and lane.startswith(QUEUED):
            self.wake(lane)

    def priority_of(self, lane: str) -> bytes:
        head = self.head(lane) if self._by_priority else None
        return (head or b"")[:PRIORITY_BYTES]

    def wake(self, lane: str) -> None:
        """Give a lane its turns."""
        self.rotation.add(lane, self.priority_of(lane))

    def mark(self, key: bytes, max_age: float | None) -> bool:
        """Mark a key as seen.

        While the store is down every key is new: fetching twice is the lesser harm.
        """
        with self._storage:
            return self._storage.store.seen.add(key, max_age)
        return True

    def _dump(self, request: Request) -> bytes | None:
        try:
            return self.serializer.dump(request)
        except Exception as error:
            self._alerts.say_once(
                logging.WARNING,
                "Unable to serialize request, so it waits in memory and will not survive a stop "
                "or a crash: %s. More such are only counted",
                error,
            )
            return None

    def count(self, verb: str, entry: Entry) -> None:
        where = self._stored_in if isinstance(entry.payload, bytes) else "memory"
        self._stats.inc_value(f"scheduler/{verb}")
        self._stats.inc_value(f"scheduler/{verb}/{where}")

    def candidate(self, entry: Entry, request: Request) -> Candidate:
        """Read a request that has been taken from the queue."""
        candidate = self._reader.read(request)
        candidate.lane, candidate.order = Lane.parse(entry.lane), entry.order
        return candidate

    def count_unstored(self, entry: Entry) -> None:
        if self._local is not self._stored and isinstance(entry.payload, Request):
            self._stats.inc_value("scheduler/unserializable")
            self._stats.inc_value("smartdedup/queue/unserializable")

    def load(self, entry: Entry) -> Request | None:
        if isinstance(entry.payload, Request):
            return entry.payload
        try:
            return self.serializer.load(entry.payload)
        except Exception as error:
            self._stats.inc_value("smartdedup/queue/unreadable")
            message = "A stored request cannot be loaded, and is left in the store: %r"
            self._alerts.say_once(logging.ERROR, message, error)
            return None

    def _home(self, entry: Entry) -> Frontier:
        return self._local if isinstance(entry.payload, Request) else self._stored

    def head(self, lane: str) -> bytes | None:
        if self._local is self._stored:
            return self._stored.head(lane)
        return min(filter(None, (one.head(lane) for one in self._frontiers)), default=None)

    def is_at_hand(self, lane: str) -> bool:
        return self._stored.is_at_hand(lane)

    def take(self, lane: str) -> Entry | None:
        if self._local is self._stored:
            return self._stored.take(lane)
        local = self._local.head(lane)
        is_local_first = local and local <= (self._stored.head(lane) or local)
        return (None if is_local_first else self._stored.take(lane)) or self._local.take(lane)

    def finish(self, entry: Entry) -> None:
        self._storage.when_journalled(partial(self._home(entry).finish, entry))

    def move(self, entry: Entry, lane: Lane) -> None:
        self._home(entry).move(entry, str(lane))
        self._gained(str(lane))

    def put_back(self, entry: Entry) -> None:
        self._home(entry).move(entry, entry.lane)

    def move_lane(self, source: str, target: Lane) -> None:
        for frontier in self._frontiers:
            frontier.move_lane(source, str(target))
        self._gained(str(target))

    def release(self, source: Lane, target: Lane, *, is_sample: bool) -> None:
        """Move a lane, or a random request of it. Our scheduler does so in steps."""
        self._releases.append((str(source), str(target), not is_sample))
        while not self._has_scheduler and self.release_some():
            pass

    def release_some(self) -> bool:
        """Return whether more are left."""
        if not self._releases:
            return False
        deadline = time.monotonic() + _RELEASE_SECONDS
        while self._releases and time.monotonic() < deadline:
            source, target, is_whole = self._releases[0]
            if not is_whole:
                self._sampled_from(source).move_sample(source, target)
            elif not all(one.move_lane(source, target, MOVED_AT_ONCE) for one in self._frontiers):
                continue
            self._releases.popleft()
            self._gained(target)
        return bool(self._releases)

    def _sampled_from(self, lane: str) -> Frontier:
        """Choose the frontier to sample.

        Requests that cannot be serialised seldom share a kind of link with others.
        """
        return self._local if self._local.head(lane) else self._stored

    @property
    def is_releasing(self) -> bool:
        return bool(self._releases) or self._stored.is_moving

    def drop_lane(self, lane: Lane) -> None:
        for frontier in self._frontiers:
            frontier.drop_lane(str(lane))

    def example_in(self, lane: str) -> str:
        entry = self._stored.sample(lane) or self._local.sample(lane)
        return self._label_of(entry).url if entry else ""

    def lanes(self, kind: str) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for frontier in self._frontiers:
            sizes.update(frontier.lanes(kind))
        return sizes

    def parked_lanes(self, hosts: Iterable[str], then: Callable[[Counter[str]], None]) -> None:
        """Tell `then` of those hosts' parked lanes, and perhaps of others, now or later."""

        def with_local(sizes: dict[str, int]) -> None:
            local = {} if self._local is self._stored else self._local.lanes(PARKED)
            then(Counter(sizes) + Counter(local))

        self._stored.lanes_soon([str(Lane(PARKED, host)).rstrip() for host in hosts], with_local)

    def waiting(self, kind: str) -> int:
        return sum(frontier.waiting(kind) for frontier in self._frontiers)

    def labels(self, lane: str) -> Iterator[tuple[Entry, Label]]:
        for frontier in self._frontiers:
            yield from ((entry, self._label_of(entry)) for entry in frontier.scan(lane))

    def _label_of(self, entry: Entry) -> Label:
        if isinstance(entry.payload, Request):
            return _label(self._reader.read(entry.payload))
        return Label.parse(entry.label)


def _label(candidate: Candidate, slot: str = "") -> Label:
    parent, note = candidate.parent and candidate.parent.text, candidate.note
    was_blocked = int(note.role == REFETCH)
    return Label(candidate.raw, parent, candidate.callback, slot, was_blocked, note.place)
