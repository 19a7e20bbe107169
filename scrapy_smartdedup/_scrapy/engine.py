"""All that reaches into Scrapy's engine, or differs between its versions."""

from __future__ import annotations

from collections.abc import Callable, Set
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from pydispatch import dispatcher
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.core.downloader import Slot
    from scrapy.core.engine import ExecutionEngine
    from scrapy.crawler import Crawler


class Timer(Protocol):
    def cancel(self) -> None: ...


def engine_of(crawler: Crawler) -> ExecutionEngine | None:
    try:
        return crawler.engine
    except RuntimeError:  # newer versions raise until the crawl has begun
        return None


def _slot(crawler: Crawler) -> Any:
    engine = engine_of(crawler)
    return engine._slot if engine else None


def in_progress(crawler: Crawler) -> Set[Request]:
    """A request is here until its callback's output has been handled. No signal says when."""
    slot = _slot(crawler)
    return slot.inprogress if slot else frozenset()


def downloading(crawler: Crawler) -> Set[Request]:
    engine = engine_of(crawler)
    return engine.downloader.active if engine else frozenset()


def download_slot(crawler: Crawler, name: str) -> Slot | None:
    engine = engine_of(crawler)
    return engine.downloader.slots.get(name) if engine else None


def has_receivers(crawler: Crawler, signal: object) -> bool:
    """Sending to nobody still costs more than the decision did."""
    return bool(dispatcher.getReceivers(crawler.signals.sender, signal))


def is_closing(crawler: Crawler) -> bool:
    return bool((slot := _slot(crawler)) and slot.closing)


def wake(crawler: Crawler) -> None:
    """Have the engine ask the scheduler again now, and not at its next heartbeat in 5 seconds."""
    if (slot := _slot(crawler)) and not slot.closing:
        slot.nextcall.schedule()


def call_later(seconds: float, function: Callable[..., object], *args: Any) -> Timer:
    try:
        from scrapy.utils.asyncio import call_later
    except ImportError:  # Scrapy 2.13 always has a reactor
        reactor: Any = import_module("twisted.internet.reactor")
        timer: Timer = reactor.callLater(seconds, function, *args)
        return timer
    return call_later(seconds, function, *args)


async def sleep(seconds: float) -> None:
    done: Deferred[None] = Deferred()
    call_later(seconds, done.callback, None)
    await maybe_deferred_to_future(done)


def close_spider(crawler: Crawler, reason: str) -> None:
    def close() -> None:
        engine = engine_of(crawler)
        if engine and engine.spider:
            if hasattr(engine, "close_spider_async"):
                deferred_from_coro(engine.close_spider_async(reason=reason))
            else:
                engine.close_spider(engine.spider, reason)

    if engine_of(crawler):
        call_later(0, close)
