"""Take over a crawl that scrapy-redis began, and live with its scheduler."""

from __future__ import annotations

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from scrapy import Request, Spider
from scrapy.crawler import Crawler

from ..._errors import StoreError
from ..._stores.base import Store
from ..._urls.keys import key_of
from ..requests import RequestReader
from .job_names import spider_name
from .queue import RequestQueue
from .storage import Storage

if TYPE_CHECKING:
    from ..._stores.redis.connection import RedisConnection

logger = logging.getLogger("scrapy_smartdedup")


def _connection_of(store: Store) -> RedisConnection | None:
    return getattr(store, "redis", None)


def _key(crawler: Crawler, setting: str, default: str) -> str:
    template: str = crawler.settings.get(setting) or default
    return template % {"spider": spider_name(crawler)}


def _type(connection: RedisConnection, key: str) -> bytes:
    from redis.exceptions import NoPermissionError

    def ask() -> bytes:
        try:
            return bytes(connection.client.type(key))
        except NoPermissionError:  # an ACL user who may touch our keys only
            return b"none"

    return bytes(connection.call(ask))


class LegacySeen:
    """Reads scrapy-redis's set of fingerprints, and never changes it."""

    def __init__(self, connection: RedisConnection, key: str) -> None:
        from scrapy_redis.dupefilter import RFPDupeFilter

        self._connection = connection
        self._key = key
        self._fingerprint = RFPDupeFilter(None, key).request_fingerprint

    @classmethod
    def find(cls, crawler: Crawler, store: Store) -> LegacySeen | None:
        key = _key(crawler, "SCHEDULER_DUPEFILTER_KEY", "%(spider)s:dupefilter")
        if (connection := _connection_of(store)) and _type(connection, key) == b"set":
            logger.info("Requests in scrapy-redis's set %r count as seen, until it is deleted", key)
            return cls(connection, key)
        return None

    def has(self, request: Request) -> bool:
        try:
            return bool(
                self._connection.call(
                    self._connection.client.sismember, self._key, self._fingerprint(request)
                )
            )
        except ValueError:
            return False
        except StoreError:
            return False  # the queue reports the outage


def import_queue(
    crawler: Crawler, store: Store, queue: RequestQueue, reader: RequestReader
) -> None:
    """Take over scrapy-redis's queue.

    Its requests are seen already, so nothing else would ever fetch them.
    """
    key = _key(crawler, "SCHEDULER_QUEUE_KEY", "%(spider)s:requests")
    connection = _connection_of(store)
    if not connection or (kind := _type(connection, key)) not in (b"zset", b"list"):
        return
    client, moved = connection.client, 0
    while batch := connection.call(client.zrange if kind == b"zset" else client.lrange, key, 0, 99):
        for data in batch:
            try:
                request = queue.serializer.load_from_scrapy_redis(data)
            except Exception as error:  # a serializer may raise anything
                raise StoreError(
                    f"a request in scrapy-redis's queue {key!r} cannot be loaded: {error!r}. "
                    "If you trust all who can write to Redis, set SCHEDULER_SERIALIZER = 'pickle'"
                ) from None
            # Under a key of its own, so that of workers that start together only one queues it.
            queue.push(request, reader.read(request), key_of(key, body=data))
            store.commit()
            if kind == b"zset":
                connection.call(client.zrem, key, data)
            else:
                connection.call(client.lrem, key, 1, data)
            moved += 1
    logger.info("Took over %d requests from scrapy-redis's queue %r", moved, key)


def read_seeds(spider: Spider | None) -> None:
    """Ask for start URLs.

    A `RedisSpider` reads its start URLs only when the crawl is idle, or when it is asked.
    """
    if schedule := getattr(spider, "schedule_next_requests", None):
        from ..._stores.redis.connection import REDIS_ERRORS

        with suppress(*REDIS_ERRORS):  # the queue reports an outage
            schedule()


def clear_job(storage: Storage, worker: str) -> None:
    """Empty the job with scrapy-redis's queue.

    Without `SCHEDULER_PERSIST`, its queue is wiped, and a seen set left behind would hide the pages
    that were in it. But no worker wipes under another.
    """
    with storage:
        if storage.store.control.posts("workers").keys() - {worker}:
            logger.warning(
                "scrapy-redis's scheduler is emptying its queue while other workers run, which can "
                "lose pages. Our state is kept. Set SCHEDULER_PERSIST = True"
            )
        else:
            storage.save()  # or the last of it would be written after the wipe
            storage.store.empty()
