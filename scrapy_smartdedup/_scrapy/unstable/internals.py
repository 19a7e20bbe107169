"""Reach what is private in Scrapy, or differs between its versions."""

import asyncio
import sys
import traceback
from collections.abc import Callable, Iterable, Set
from functools import partial
from importlib import import_module
from typing import Any, Protocol

import scrapy.core.engine
from pydispatch import dispatcher
from scrapy import Request
from scrapy.core.downloader import Slot
from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import Crawler
from scrapy.extensions import feedexport
from scrapy.extensions.feedexport import FeedExporter, FeedSlot
from scrapy.pipelines.media import MediaPipeline
from scrapy.utils.defer import deferred_f_from_coro_f, deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from ..._errors import SettingError

_OLDEST, _NEWEST = (2, 13), (2, 19)


class Timer(Protocol):
    def cancel(self) -> None: ...


def check_scrapy(*, is_any_allowed: bool) -> None:
    """Refuse a Scrapy whose private parts we have not tested, or that lacks one of them."""
    engine, version = ExecutionEngine.__init__.__code__.co_names, scrapy.version_info[:2]
    slot = getattr(scrapy.core.engine, "_Slot", object).__init__
    names = {*engine, *getattr(getattr(slot, "__code__", None), "co_names", ())}
    is_whole = {"_slot", "_start", "scraper", "inprogress", "nextcall", "closing"} <= names
    if not (is_whole and (is_any_allowed or _OLDEST <= version <= _NEWEST)):
        advice = ", or try it with SMART_DEDUP_ANY_SCRAPY = True" * is_whole
        raise SettingError(
            "scrapy-smartdedup works with Scrapy {}.{} to {}.{}".format(*_OLDEST, *_NEWEST)
            + f", and this is {scrapy.__version__}. Upgrade scrapy-smartdedup{advice}"
        )


def spider_arguments(crawler: Crawler) -> dict[str, Any]:
    """Return the arguments of `Crawler.crawl`, which is running and keeps them nowhere else."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name == "crawl" and frame.f_locals.get("self") is crawler:
            positional = dict(enumerate(frame.f_locals.get("args", ())))
            return {
                **{str(at): one for at, one in positional.items()},
                **frame.f_locals.get("kwargs", {}),
            }
    return {}


def engine_of(crawler: Crawler) -> ExecutionEngine | None:
    try:
        return crawler.engine
    except RuntimeError:  # newer versions raise until the crawl has begun
        return None


def _slot(crawler: Crawler) -> Any:
    engine = engine_of(crawler)
    return engine._slot if engine else None


def in_progress(crawler: Crawler) -> Set[Request]:
    """Return the requests whose callback's output is not handled yet. No signal says when it is."""
    slot = _slot(crawler)
    return slot.inprogress if slot else frozenset()


def downloading(crawler: Crawler) -> Set[Request]:
    engine = engine_of(crawler)
    return engine.downloader.active if engine else frozenset()


def download_slot(crawler: Crawler, name: str) -> Slot | None:
    engine = engine_of(crawler)
    return engine.downloader.slots.get(name) if engine else None


def has_receivers(crawler: Crawler, signal: object) -> bool:
    """Return whether anybody listens. Sending to nobody costs more than the decision did."""
    return bool(dispatcher.getReceivers(crawler.signals.sender, signal))


def receiver_owners(crawler: Crawler, signal: object) -> list[object]:
    """Return the object of each method that receives the signal, or None for a function."""
    receivers = dispatcher.liveReceivers(dispatcher.getReceivers(crawler.signals.sender, signal))
    return [getattr(receiver, "__self__", None) for receiver in receivers]


def is_closing(crawler: Crawler) -> bool:
    return bool((slot := _slot(crawler)) and slot.closing)


def is_starting(crawler: Crawler) -> bool:
    """Return whether the spider's `start()` has more to give."""
    return bool((engine := engine_of(crawler)) and engine._start is not None)


def download(crawler: Crawler, request: Request) -> None:
    """Download past the scheduler and the spider. Only signals and middlewares hear how it ends."""
    if engine := engine_of(crawler):
        if hasattr(engine, "download_async"):
            done = deferred_from_coro(engine.download_async(request))
        else:
            done = engine.download(request)
        done.addErrback(lambda _: None)


def watch_items(
    crawler: Crawler,
    passes: Callable[[Any, Any], bool],
    processed: Callable[[Any, Any, BaseException | None], None],
    file_failed: Callable[[Any], None],
) -> None:
    """Ask `passes` before an item enters the pipelines, and tell `processed` what they made of it.

    No signal says which item a pipeline's output came from, or that one of its files is missing.
    """
    scraper: Any = crawler.engine and crawler.engine.scraper
    is_async = hasattr(scraper, "start_itemproc_async")  # from Scrapy 2.14
    start_name, process_name = (n + "_async" * is_async for n in ("start_itemproc", "process_item"))
    start, process = getattr(scraper, start_name), getattr(scraper.itemproc, process_name)
    awaitable: Callable[[Any], Any] = (lambda one: one) if is_async else maybe_deferred_to_future

    async def start_if_wanted(item: Any, *, response: Any) -> None:
        if passes(item, response):
            await awaitable(start(item, response=response))

    async def process_and_tell(item: Any, *spider: Any) -> Any:
        try:
            output = await awaitable(process(item, *spider))
        except Exception as error:
            processed(item, None, error)
            raise
        processed(item, output, None)
        return output

    def complete_and_tell(complete: Any, results: Any, item: Any, info: Any) -> Any:
        if not all(is_ok for is_ok, _ in results):
            file_failed(item)
        return complete(results, item, info)

    adapt: Any = (lambda one: one) if is_async else deferred_f_from_coro_f
    setattr(scraper, start_name, adapt(start_if_wanted))
    setattr(scraper.itemproc, process_name, adapt(process_and_tell))
    for pipeline in scraper.itemproc.middlewares:
        if isinstance(pipeline, MediaPipeline):
            pipeline.item_completed = partial(complete_and_tell, pipeline.item_completed)  # type: ignore[method-assign]


def export_items(
    exporter: FeedExporter, slots: list[FeedSlot], items: Iterable[Any], *, keeps_on_error: bool
) -> None:
    """Write items to these feeds alone, and then add the feeds to the exporter's."""
    others, exporter.slots = exporter.slots, slots
    try:
        for item in items:
            exporter.item_scraped(item, slots[0].spider)
    except Exception:
        exporter.slots = exporter.slots * keeps_on_error
        raise
    finally:
        exporter.slots = others + exporter.slots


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


def thread_caller(crawler: Crawler) -> Callable[[Callable[[], None]], object]:
    """Return what lets any thread have a function called on this one, and the engine woken."""

    def call(function: Callable[[], None]) -> None:
        function()
        wake(crawler)

    if reactor := sys.modules.get("twisted.internet.reactor"):
        return partial(reactor.callFromThread, call)
    loop = asyncio.get_running_loop()
    return lambda function: loop.call_soon_threadsafe(call, function)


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


def next_batch(exporter: FeedExporter, slot: FeedSlot) -> FeedSlot:
    """Return the slot that Scrapy would write to once this one is full."""
    options, template = exporter.feeds[slot.uri_template], slot.uri_template
    params = exporter._get_uri_params(slot.spider, options["uri_params"], slot)
    fill = getattr(feedexport, "apply_uri_params", str.__mod__)  # Scrapy 2.13 uses % alone
    return exporter._start_new_batch(
        slot.batch_id + 1, fill(template, params), options, slot.spider, template
    )


def feed_slots(exporter: FeedExporter) -> list[FeedSlot]:
    """Return the list itself, whose items may be replaced."""
    return exporter.slots
