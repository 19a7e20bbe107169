"""Read a crawler's settings, find our components, and open the store."""

from __future__ import annotations

import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.core.scheduler import Scheduler
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter

from ..._errors import SettingError, StoreError
from ..._learner.rule_files import read_rules
from ..._policy.context import Installed
from ..._settings.config import PREFIX, Config, misspellings
from ..._stores.background import Background
from ..._stores.base import Store
from ..._stores.description import description_of
from ..._stores.memory import MemoryStore
from ..._stores.opening import redis_link
from ..._stores.sqlite.store import STATE_FILE, FolderStore
from ..unstable import internals
from .job_names import PATHS, expanded, hash_of_arguments, job_folder, spider_name

if TYPE_CHECKING:
    from ..._stores.redis.connection import RedisConnection
    from ..._stores.redis.store import RedisStore

logger = logging.getLogger("scrapy_smartdedup")

# Requests of a site leased ahead, for each download but one: with one, the order stays exact.
_AHEAD = 16
_MOST_DOWNLOADS = 100  # counted for that; a worker's CPU serves no more


def concurrency(settings: BaseSettings) -> int:
    return min(settings.getint("CONCURRENT_REQUESTS") or _MOST_DOWNLOADS, _MOST_DOWNLOADS)


def is_set_to(settings: BaseSettings, name: str, package: str) -> bool:
    """Return whether a setting names a class of that package, or one derived from it."""
    bases = getattr(load_object(settings[name]), "__mro__", ())
    return any(base.__module__.partition(".")[0] == package for base in bases)


def is_same_component(listed: Any, ours: str) -> bool:
    """Return whether it is ours.

    A project may have placed a middleware itself, by path or class, or a subclass of it.
    """
    try:
        return issubclass(load_object(listed), load_object(ours))
    except (ImportError, NameError, TypeError, ValueError):
        return False


def installed_by(settings: BaseSettings) -> Installed:
    def has(setting: str, name: str) -> bool:
        listed = (one for one, order in settings.getdict(setting).items() if order is not None)
        return any(is_same_component(one, f"scrapy_smartdedup.{name}") for one in listed)

    return Installed(
        is_set_to(settings, "SCHEDULER", "scrapy_smartdedup"),
        is_set_to(settings, "DUPEFILTER_CLASS", "scrapy_smartdedup"),
        has("DOWNLOADER_MIDDLEWARES", "TrapMiddleware"),
        has("SPIDER_MIDDLEWARES", "LinkMiddleware"),
    )


def has_only_known_parts(settings: BaseSettings) -> bool:
    """Return whether only Scrapy's code and ours stand between a callback and the queue."""
    hooks = ("process_spider_output", "process_spider_output_async")
    listed = [
        one
        for one, order in settings.getdict("SPIDER_MIDDLEWARES").items()
        if order is not None and any(hasattr(load_object(one), hook) for hook in hooks)
    ]
    parts = [*listed, settings["SCHEDULER"], settings["DUPEFILTER_CLASS"]]
    homes = [load_object(part).__module__.partition(".")[0] for part in parts]
    return {*homes} <= {"scrapy", "scrapy_smartdedup"} and "scrapy" not in homes[-2:]


def _is_one_off(crawler: Crawler) -> bool:
    """Return whether the command is a one-off.

    `scrapy check`, `fetch`, `parse` and `view` each put in a `start` of their own.
    """
    start = getattr(crawler.spidercls, "start", None)
    return str(getattr(start, "__module__", "")).startswith("scrapy.commands.")


def read_config(crawler: Crawler, *, warns: bool = True) -> Config:
    settings = crawler.settings
    internals.check_scrapy(is_any_allowed=settings.getbool("SMART_DEDUP_ANY_SCRAPY"))
    paths = {name: settings[name] for name in (PREFIX + one.upper() for one in PATHS)}
    filled = {
        name: expanded(crawler, name, path) for name, path in paths.items() if "%(" in str(path)
    }
    config = Config.read({**{name: settings[name] for name in settings}, **filled})
    for warning in misspellings(settings) if warns else ():
        logger.warning("%s", warning)
    if config.rules:
        read_rules(config.rules)  # so that a bad file is refused in every mode
    if _is_one_off(crawler):  # it must leave the project's job and its records alone
        return dataclasses.replace(
            config, log=None, report=None, top_archive=None, experiments=False, recrawl=False
        )
    if config.recrawl:
        _check_recrawl(config, crawler.settings)
    return config


def _check_recrawl(config: Config, settings: BaseSettings) -> None:
    if not (config.redis_url or settings.get("JOBDIR")):
        raise SettingError(
            "SMART_DEDUP_RECRAWL must remember pages from one run to the next: "
            "set JOBDIR or SMART_DEDUP_REDIS_URL"
        )
    if not all(installed_by(settings)):
        raise SettingError(
            "SMART_DEDUP_RECRAWL needs all of scrapy_smartdedup.Addon, its scheduler and "
            "dupefilter too: remove SCHEDULER and DUPEFILTER_CLASS from the settings"
        )


def custom_fingerprinter(settings: BaseSettings) -> str | None:
    chosen = load_object(settings["REQUEST_FINGERPRINTER_CLASS"])
    return None if chosen is RequestFingerprinter else chosen.__qualname__


def open_store(crawler: Crawler, config: Config) -> Store:
    settings = crawler.settings
    shape = description_of(config, custom_fingerprinter(settings))
    if _is_one_off(crawler):
        return MemoryStore(shape)
    if config.redis_url or is_set_to(settings, "SCHEDULER", "scrapy_redis"):
        store = _redis_store(crawler, config, shape)
        if store.may_evict():
            store.close()
            raise StoreError(
                f"{store.name} evicts keys when it is full, which would lose pages: "
                "set its maxmemory-policy to noeviction"
            )
        if load_object(settings["SCHEDULER"]) is Scheduler and not settings.get("JOBDIR"):
            logger.warning(
                "Seen requests are kept in Redis but the queue is in memory, so a crawl that is "
                "stopped loses pages for good. Use scrapy_smartdedup.Scheduler"
            )
        return store
    if settings.get("JOBDIR"):
        _refuse_stock_job(folder := job_folder(crawler), settings)
        return FolderStore(folder, {**shape, "owner": spider_name(crawler)})
    return MemoryStore(shape)


def _redis_store(crawler: Crawler, config: Config, shape: dict[str, Any]) -> RedisStore:
    """Open the job in Redis.

    The first run has the spider's name for its job. One with other arguments adds their hash.
    """
    from ..._stores.redis.store import RedisStore, claim

    settings, name = crawler.settings, config.redis_prefix or spider_name(crawler)
    link, is_ours = (
        _link(settings, config, name),
        is_set_to(settings, "SCHEDULER", "scrapy_smartdedup"),
    )
    # The queue of scrapy-redis's scheduler is one for all arguments.
    if is_ours and not config.redis_prefix and not claim(link, own := hash_of_arguments(crawler)):
        link = _link(settings, config, f"{name}-{own}")
        logger.info("The job %r has other arguments, so this one is %r", name, link.job)
    ahead = _AHEAD * (concurrency(settings) - 1) if is_ours else 0
    background = Background(internals.thread_caller(crawler)) if is_ours else None
    return RedisStore(link, shape, config.redis_shards, config.lease, ahead, background)


def _link(settings: BaseSettings, config: Config, job: str) -> RedisConnection:
    from scrapy_redis.connection import get_redis_from_settings

    from ..._stores.redis.client import options, without_secrets
    from ..._stores.redis.store import connect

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
    """Refuse a job of stock Scrapy's.

    Its seen set holds only hashes, and its queue cannot be trusted after a crash.
    """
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
