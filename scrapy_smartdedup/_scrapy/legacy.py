"""Take over a crawl that scrapy-redis began, and live with its scheduler."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

from .._errors import StoreError
from .._urls.keys import key_of
from .opening import spider_name
from .runtime import Runtime

if TYPE_CHECKING:
    from .._stores.redis_link import RedisLink

logger = logging.getLogger("scrapy_smartdedup")


def _link(runtime: Runtime) -> RedisLink | None:
    return getattr(runtime.store, "link", None)


def _key(runtime: Runtime, setting: str, default: str) -> str:
    template: str = runtime.crawler.settings.get(setting) or default
    return template % {"spider": spider_name(runtime.crawler)}


def _type(link: RedisLink, key: str) -> bytes:
    from redis.exceptions import NoPermissionError

    def ask() -> bytes:
        try:
            return bytes(link.client.type(key))
        except NoPermissionError:  # an ACL user who may touch our keys only
            return b"none"

    return bytes(link.call(ask))


class LegacySeen:
    """scrapy-redis's set of fingerprints. It is read and never changed."""

    def __init__(self, link: RedisLink, key: str) -> None:
        from scrapy_redis.dupefilter import RFPDupeFilter

        self._link = link
        self._key = key
        self._fingerprint = RFPDupeFilter(None, key).request_fingerprint

    @classmethod
    def find(cls, runtime: Runtime) -> LegacySeen | None:
        key = _key(runtime, "SCHEDULER_DUPEFILTER_KEY", "%(spider)s:dupefilter")
        if (link := _link(runtime)) and _type(link, key) == b"set":
            logger.info("Requests in scrapy-redis's set %r count as seen, until it is deleted", key)
            return cls(link, key)
        return None

    def has(self, request: Request) -> bool:
        try:
            return bool(
                self._link.call(self._link.client.sismember, self._key, self._fingerprint(request))
            )
        except ValueError:
            return False
        except StoreError:
            return False  # the queue reports the outage


def import_queue(
    runtime: Runtime, serializer: Any, push: Callable[[Request, bytes], object]
) -> None:
    """Its requests are seen already, so nothing else would ever fetch them."""
    key = _key(runtime, "SCHEDULER_QUEUE_KEY", "%(spider)s:requests")
    link = _link(runtime)
    if not link or (kind := _type(link, key)) not in (b"zset", b"list"):
        return
    client, moved = link.client, 0
    while batch := link.call(client.zrange if kind == b"zset" else client.lrange, key, 0, 99):
        for data in batch:
            try:
                request = request_from_dict(serializer.loads(data), spider=runtime.crawler.spider)
            except Exception as error:  # a serializer may raise anything
                raise StoreError(
                    f"a request in scrapy-redis's queue {key!r} cannot be loaded: {error!r}"
                ) from None
            # Under a key of its own, so that of workers that start together only one queues it.
            push(request, key_of(key, body=data))
            runtime.store.commit()
            link.call(client.zrem, key, data) if kind == b"zset" else link.call(
                client.lrem, key, 1, data
            )
            moved += 1
    logger.info("Took over %d requests from scrapy-redis's queue %r", moved, key)


def read_seeds(spider: Spider) -> None:
    """A `RedisSpider` reads its start URLs only when the crawl is idle, or when it is asked."""
    if schedule := getattr(spider, "schedule_next_requests", None):
        from .._stores.redis_link import REDIS_ERRORS

        with suppress(*REDIS_ERRORS):  # the queue reports an outage
            schedule()


def clear_job(runtime: Runtime, worker: str) -> None:
    """Without `SCHEDULER_PERSIST`, its queue is wiped, and a seen set left behind would hide the
    pages that were in it. But no worker wipes under another.
    """
    with runtime.guarded():
        if runtime.store.board.posts("workers").keys() - {worker}:
            logger.warning(
                "scrapy-redis's scheduler is emptying its queue while other workers run, which can "
                "lose pages. Our state is kept. Set SCHEDULER_PERSIST = True"
            )
        else:
            runtime.save()  # or the last of it would be written after the wipe
            runtime.store.empty()
