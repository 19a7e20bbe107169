"""Open a store by its address: a Redis URL or a folder. Redis is imported only when it is named."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import StoreError
from .base import Store
from .folder import FolderStore, wipe_folder
from .memory import MemoryStore

if TYPE_CHECKING:
    from .redis_link import RedisLink


def is_redis(address: str) -> bool:
    return "://" in address


def redis_link(url: str, job: str | None, extra: Mapping[str, Any] | None = None) -> RedisLink:
    """With no `job`, the only one on that server."""
    from .redis_client import client_for, without_secrets
    from .redis_link import RedisLink
    from .redis_store import connect, jobs_on

    link = connect(lambda: client_for(url, extra), job or "", f"Redis at {without_secrets(url)}")
    if job:
        return link
    jobs = jobs_on(link)
    if len(jobs) != 1:
        several = f"several jobs; name one with --job: {', '.join(jobs)}"
        raise StoreError(f"{link.name} holds {several if jobs else 'no job'}")
    return RedisLink(link.client, jobs[0], link.name)


def open_board_store(address: str | None, job: str, shape: Mapping[str, Any]) -> Store:
    """Open a job, beginning it if need be, for its board alone. Many processes may do so."""
    if address is None:
        return MemoryStore(shape)
    try:
        return look_in(address, job)
    except StoreError:
        if is_redis(address):
            from .redis_store import RedisStore

            return RedisStore(redis_link(address, job), shape)
        FolderStore(Path(address), shape).close()
        return look_in(address, job)


def look_in(address: str, job: str | None = None) -> Store:
    if not is_redis(address):
        return FolderStore(Path(address), None)
    from .redis_store import RedisStore

    return RedisStore(redis_link(address, job), None)


def wipe(address: str, job: str | None = None) -> None:
    if not is_redis(address):
        return wipe_folder(Path(address))
    from .redis_store import wipe_job

    return wipe_job(redis_link(address, job))
