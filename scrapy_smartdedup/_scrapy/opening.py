"""Choose and open the store that a crawler's settings ask for."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.core.scheduler import Scheduler
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter

from .._errors import StoreError
from .._settings.config import Config
from .._stores.base import Store
from .._stores.folder import STATE_FILE, FolderStore
from .._stores.memory import MemoryStore
from .._stores.opening import redis_link
from .._stores.shape import shape_of

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings

    from .._stores.redis_link import RedisLink

logger = logging.getLogger("scrapy_smartdedup")


def is_set_to(settings: BaseSettings, name: str, package: str) -> bool:
    """Whether the class that a setting names is from that package, or derives from one that is."""
    bases = getattr(load_object(settings[name]), "__mro__", ())
    return any(base.__module__.partition(".")[0] == package for base in bases)


def custom_fingerprinter(settings: BaseSettings) -> str | None:
    chosen = load_object(settings["REQUEST_FINGERPRINTER_CLASS"])
    return None if chosen is RequestFingerprinter else chosen.__qualname__


def spider_name(crawler: Crawler) -> str:
    return str(getattr(crawler.spider or crawler.spidercls, "name", None) or "default")


def open_store(crawler: Crawler, config: Config) -> Store:
    settings = crawler.settings
    shape = shape_of(config, custom_fingerprinter(settings))
    if config.redis_url or is_set_to(settings, "SCHEDULER", "scrapy_redis"):
        from .._stores.redis_store import RedisStore

        link = _link(settings, config, config.redis_prefix or spider_name(crawler))
        store = RedisStore(link, shape, config.redis_shards, config.lease)
        if store.may_evict():
            logger.warning(
                "%s evicts keys when it is full, which would lose pages: "
                "set its maxmemory-policy to noeviction",
                store.name,
            )
        if load_object(settings["SCHEDULER"]) is Scheduler and not settings.get("JOBDIR"):
            logger.warning(
                "Seen requests are kept in Redis but the queue is in memory, so a crawl that is "
                "stopped loses pages for good. Use scrapy_smartdedup.Scheduler"
            )
        return store
    if folder := settings.get("JOBDIR"):
        _refuse_stock_job(Path(folder), settings)
        return FolderStore(Path(folder), shape)
    return MemoryStore(shape)


def _link(settings: BaseSettings, config: Config, job: str) -> RedisLink:
    from scrapy_redis.connection import get_redis_from_settings

    from .._stores.redis_client import options, without_secrets
    from .._stores.redis_store import connect

    given: dict[str, Any] = {**settings.getdict("REDIS_PARAMS"), "decode_responses": False}
    if config.redis_url:
        extra = {k: v for k, v in given.items() if k not in ("redis_cls", "url", "host", "port")}
        return redis_link(config.redis_url, job, extra)
    theirs = {name: settings[name] for name in settings if str(name).startswith("REDIS_")}
    params = given if "redis_cls" in given else {**options(), **given}
    ours = type(settings)({**theirs, "REDIS_PARAMS": params, "REDIS_DECODE_RESPONSES": False})
    where = settings.get("REDIS_URL") or f"redis://{settings.get('REDIS_HOST', 'localhost')}"
    return connect(lambda: get_redis_from_settings(ours), job, f"Redis at {without_secrets(where)}")


def _refuse_stock_job(folder: Path, settings: BaseSettings) -> None:
    """Its seen set holds only hashes, and its queue cannot be trusted after a crash."""
    seen = folder / "requests.seen"
    has_queue = any(
        file.name != "active.json" for file in folder.glob("requests.queue/**/*") if file.is_file()
    )
    has_seen = seen.is_file() and seen.stat().st_size > 0
    is_ours = (folder / STATE_FILE).exists()
    loses_seen = (
        has_seen and not is_ours and is_set_to(settings, "DUPEFILTER_CLASS", "scrapy_smartdedup")
    )
    if loses_seen or (has_queue and is_set_to(settings, "SCHEDULER", "scrapy_smartdedup")):
        raise StoreError(
            f"JOBDIR {folder} holds a crawl begun by Scrapy's own scheduler or dupefilter, which "
            "cannot be resumed here. Finish it with its old settings, or name a new JOBDIR"
        )
