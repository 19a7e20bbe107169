"""Give the rules what they may use: settings, the store, events and the plan."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from .._settings.config import Config
from .._stores.base import Entry, Store
from .._stores.labels import Label, Lane
from .._stores.site_cache import SiteCache
from .._urls.canonical import Url
from .candidate import Candidate
from .lists import Lists
from .plan import Step

T = TypeVar("T")


class Installed(NamedTuple):
    """Say which of our components a crawler has. Each works without the others."""

    scheduler: bool = False
    dupefilter: bool = True
    traps: bool = True
    links: bool = False


class Events:
    """Takes what a rule has to tell. Outside a crawl, only the log listens."""

    def count(self, name: str, by: int = 1) -> None: ...

    def say_once(self, level: int, message: str, *args: object) -> None:
        logging.getLogger("scrapy_smartdedup").log(level, message, *args)

    def alert(self, cause: str, site: str, message: str) -> None: ...

    def new_by_item(self, request: Any) -> None: ...

    def page_changed(self, url: str, change: str) -> None: ...

    def item_changed(self, one: Any) -> None: ...


class Waiting(Protocol):
    """Shows the requests that wait in the queue."""

    def lanes(self, kind: str) -> Mapping[str, int]: ...

    def labels(self, lane: str) -> Iterator[tuple[Entry, Label]]: ...


@dataclass
class Context:
    config: Config
    store: Store
    parse: Callable[[str], Url]
    lists: Lists
    # Of a crawl, as against a list of URLs:
    waiting: Waiting | None = None
    installed: Installed = field(default_factory=Installed)
    events: Events = field(default_factory=Events)
    storage: AbstractContextManager[None] = field(default_factory=nullcontext)  # reports errors
    caches: list[SiteCache[Any]] = field(default_factory=list)  # saved with the job
    key_of: Callable[[Any], bytes] | None = None  # of a request
    has_fingerprinter: bool = False  # of the project's own
    waits_for_seeds: bool = False  # as a `RedisSpider` does
    plan: list[Step] = field(default_factory=list)  # steps for the scheduler to take
    _shared: dict[object, Any] = field(default_factory=dict)

    def shared(self, make: Callable[[Context], T]) -> T:
        """Return what `make` gives, which is made once for all who ask."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: T = self._shared[make]
        return made

    def lanes(self, kind: str) -> dict[Lane, int]:
        """Return how many requests wait in each lane of a kind."""
        lanes = self.waiting.lanes(kind) if self.waiting is not None else {}
        return {Lane.parse(name): size for name, size in lanes.items()}

    def labels(self, lane: Lane) -> list[tuple[Entry, Label]]:
        """Return the requests that wait in a lane."""
        return list(self.waiting.labels(str(lane))) if self.waiting is not None else []

    def is_seen(self, candidate: Candidate) -> bool:
        """Ask without marking. While the store is down, nothing is seen."""
        with self.storage:
            return (
                bool(candidate.key) and not self.config.dry_run and candidate.key in self.store.seen
            )
        return False
