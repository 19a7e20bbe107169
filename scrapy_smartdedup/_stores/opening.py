"""Open a store by its address: a Redis URL or a folder. Redis is imported only when it is named."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import StoreError
from .base import Store
from .memory import MemoryStore
from .sqlite.store import FolderStore, wipe_folder

if TYPE_CHECKING:
    from .redis.connection import RedisConnection


def is_redis(address: str) -> bool:
    return "://" in address


def redis_link(
    url: str, job: str | None, extra: Mapping[str, Any] | None = None
) -> RedisConnection:
    """Connect to a job, or with no `job` to the only one on that server."""
    from .redis.client import client_for, without_secrets
    from .redis.connection import RedisConnection
    from .redis.store import connect, jobs_on

    link = connect(lambda: client_for(url, extra), job or "", f"Redis at {without_secrets(url)}")
    if job:
        return link
    jobs = jobs_on(link)
    if len(jobs) != 1:
        several = f"several jobs; name one with --job: {', '.join(jobs)}"
        raise StoreError(f"{link.name} holds {several if jobs else 'no job'}")
    return RedisConnection(link.client, jobs[0], link.name)


def open_control_store(address: str | None, job: str, shape: Mapping[str, Any]) -> Store:
    """Open a job, beginning it if need be, for its control alone. Many processes may do so."""
    if address is None:
        return MemoryStore(shape)
    try:
        return look_in(address, job)
    except StoreError:
        if is_redis(address):
            from .redis.store import RedisStore

            return RedisStore(redis_link(address, job), shape)
        FolderStore(Path(address), shape).close()
        return look_in(address, job)


def look_in(address: str, job: str | None = None) -> Store:
    if not is_redis(address):
        return FolderStore(Path(address), None)
    from .redis.store import RedisStore

    return RedisStore(redis_link(address, job), None)


def wipe(address: str, job: str | None = None) -> None:
    if not is_redis(address):
        return wipe_folder(Path(address))
    from .redis.store import wipe_job

    return wipe_job(redis_link(address, job))
