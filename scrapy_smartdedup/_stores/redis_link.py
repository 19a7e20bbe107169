"""The way to one job in Redis: its key names, its scripts, and whether it answers just now."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import Any
from urllib.parse import quote

from redis.exceptions import NoScriptError, RedisClusterException, RedisError, ResponseError

from .._errors import StoreDown, StoreEmptied, StoreError

REDIS_ERRORS = (RedisError, RedisClusterException, OSError)
NAMESPACE = "smartdedup"
RETRY_SECONDS = 0.5
_SHARD_KEYS = ("meta", "seen", "added", "queue", "items", "leases", "counts")
# Refusals that waiting can end. Older servers wrap them in a script's error.
_PASSING = re.compile(
    r"\b(?:OOM|READONLY|LOADING|BUSY|MISCONF|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|UNBLOCKED"
    r"|maxmemory|max number)\b"
)


@cache
def _script(parts: tuple[str, ...]) -> tuple[str, bytes]:
    source = b"".join((Path(__file__).parent / "lua" / f"{p}.lua").read_bytes() for p in parts)
    return sha1(source, usedforsecurity=False).hexdigest(), source


def milliseconds(seconds: float | None) -> int | str:
    return "" if seconds is None else max(1, round(seconds * 1000))


class RedisLink:
    def __init__(self, client: Any, job: str, name: str) -> None:
        self.client = client
        self.name = name
        self.prefix = f"{NAMESPACE}:{quote(job, safe='')}:"
        self.epoch = b""
        self.shards: list[tuple[bytes, ...]] = []
        self._outage: StoreDown | None = None
        self._retry_at = 0.0

    def use_shards(self, count: int, epoch: str) -> None:
        self.epoch = epoch.encode()
        self.shards = [
            tuple(f"{self.prefix}{{s{n}}}:{name}".encode() for name in _SHARD_KEYS)
            for n in range(count)
        ]

    def key(self, kind: str, name: str = "") -> str:
        """A site's text is quoted, so that it can neither name another key nor pick a slot."""
        return f"{self.prefix}{kind}:{quote(name, safe='', errors='replace')}"

    def shard_of(self, key: bytes) -> int:
        # The first bytes pick the bucket within a shard.
        return (key[6] << 8 | key[7]) % len(self.shards)

    def evaluate(self, parts: tuple[str, ...], keys: Sequence[Any], *args: Any) -> Any:
        digest, source = _script(parts)
        try:
            return self.client.execute_command("EVALSHA", digest, len(keys), *keys, *args)
        except NoScriptError:
            return self.client.execute_command("EVAL", source, len(keys), *keys, *args)

    def script(self, parts: tuple[str, ...], keys: Sequence[Any], *args: Any) -> Any:
        return self.call(self.evaluate, parts, keys, *args)

    def call(self, command: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """During an outage this fails at once, and tries Redis again only now and then."""
        if self._outage and time.monotonic() < self._retry_at:
            raise self._outage.with_traceback(None)
        began = time.monotonic()
        try:
            if self._outage:  # a full Redis still answers reads, so only a write shows it is back
                for keys in self.shards:
                    self.client.hset(keys[0], "back", 1)
                self._outage = None
            return command(*args, **options)
        except REDIS_ERRORS as error:
            if "EMPTIED" in str(error):
                raise StoreEmptied(
                    f"{self.name} NO LONGER HOLDS THIS JOB: it came back empty, or was reset. "
                    "What was queued and seen is gone. Give Redis `appendonly yes`, and start again"
                ) from None
            if type(error) is ResponseError and not _PASSING.search(str(error)):
                raise StoreError(f"cannot use {self.name}: {error}") from None
            now = time.monotonic()
            self._retry_at = now + max(RETRY_SECONDS, now - began)
            reason = "it is full, so raise its maxmemory" if "maxmemory" in str(error) else error
            self._outage = StoreDown(f"cannot use {self.name}: {reason}")
            raise self._outage from None
