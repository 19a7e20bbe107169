"""Reach one job in Redis: name its keys, run its scripts, and know whether it answers."""

import re
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha1
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from redis.exceptions import NoScriptError, RedisClusterException, RedisError, ResponseError

from ..._errors import StoreDown, StoreEmptied, StoreError

REDIS_ERRORS = (RedisError, RedisClusterException, OSError)
NAMESPACE = "smartdedup"
RETRY_SECONDS = 0.5  # between attempts to reach a Redis that is down
AT_ONCE = 1000  # small values in one call, which then holds Redis up for a few milliseconds
# Refusals that waiting can end. Older servers wrap them in a script's error.
_PASSING = re.compile(
    r"\b(?:OOM|READONLY|LOADING|BUSY|MISCONF|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|UNBLOCKED"
    r"|maxmemory|max number)\b"
)


class ShardKeys(NamedTuple):
    """Holds the keys of one shard. They share a hash tag, so a Cluster keeps them on one node."""

    meta: str
    seen: str
    added: str
    queue: str
    items: str
    leases: str


@cache
def _script(parts: tuple[str, ...]) -> tuple[str, bytes]:
    source = b"".join((Path(__file__).parent / "lua" / f"{p}.lua").read_bytes() for p in parts)
    return sha1(source, usedforsecurity=False).hexdigest(), source


def milliseconds(seconds: float | None) -> int | str:
    return "" if seconds is None else max(1, round(seconds * 1000))


def quoted(text: str) -> str:
    """Escape a name.

    Text from a site can then neither name another key nor pick a Cluster's slot.
    """
    return quote(text, safe="", errors="replace")


class RedisConnection:
    """Calls Redis, from any thread. Its errors come out as `StoreError`."""

    def __init__(self, client: Any, job: str, name: str) -> None:
        self.client = client
        self.job = job
        self.name = name  # safe to log
        self.prefix = f"{NAMESPACE}:{quoted(job)}:"
        self.id = uuid.uuid4().hex[:12]
        self.epoch = ""  # tells this job from an earlier one of its name
        self.shards: list[ShardKeys] = []
        self._calls = count()
        self._outage = ""
        self._retry_at = 0.0

    def use_shards(self, number: int, epoch: str) -> None:
        self.epoch = epoch
        self.shards = [
            ShardKeys(*(f"{self.prefix}{{s{n}}}:{name}" for name in ShardKeys._fields))
            for n in range(number)
        ]

    def key(self, kind: str, name: str = "") -> str:
        return f"{self.prefix}{kind}:{quoted(name)}"

    def keys(self, pattern: str) -> set[str]:
        """Return the matching keys. That is slow, as it looks at every key on the server."""
        found = self.call(lambda: set(self.client.scan_iter(pattern, count=AT_ONCE)))
        return {key.decode() for key in found}

    def shard_of(self, key: bytes) -> int:
        # The first bytes pick the bucket within a shard.
        return (key[6] << 8 | key[7]) % len(self.shards)

    def evaluate(self, parts: tuple[str, ...], keys: Sequence[Any], *args: Any) -> Any:
        """Run the files of `lua/` that `parts` names, as one script. Redis's errors are raised."""
        digest, source = _script(parts)
        try:
            return self.client.execute_command("EVALSHA", digest, len(keys), *keys, *args)
        except NoScriptError:
            return self.client.execute_command("EVAL", source, len(keys), *keys, *args)

    def script(self, parts: tuple[str, ...], keys: Sequence[Any], *args: Any) -> Any:
        return self.call(self.evaluate, parts, keys, *args)

    def script_once(self, parts: tuple[str, ...], keys: Sequence[str], *args: Any) -> Any:
        """Run a script that must not work twice if the client sends it twice: see once.lua."""
        tag = keys[0].partition("{")[2].partition("}")[0] or keys[0]
        receipt = f"{self.prefix}receipt:{{{tag}}}:{self.id}{threading.get_native_id()}"
        call = next(self._calls)
        return self.call(self.evaluate, ("once", *parts), (*keys, receipt), *args, call)

    def call(self, command: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """Call Redis. During an outage this fails at once, and tries again only now and then."""
        began = time.monotonic()
        if (outage := self._outage) and began < self._retry_at:
            raise StoreDown(outage)
        try:
            if outage:  # a full Redis still answers reads, so only a write shows it is back
                for keys in self.shards:
                    self.client.hset(keys.meta, "back", 1)
                self._outage = ""
            return command(*args, **options)
        except REDIS_ERRORS as error:
            raise self._explained(error, began) from None

    def _explained(self, error: Exception, began: float) -> StoreError:
        if "EMPTIED" in str(error):
            return StoreEmptied(
                f"{self.name} NO LONGER HOLDS THIS JOB: it came back empty, evicted the job's "
                "keys, or was reset. What was queued and seen is gone. Give Redis `appendonly yes` "
                "and `maxmemory-policy noeviction`, and start again"
            )
        if "EVICTED" in str(error):
            return StoreEmptied(
                f"{self.name} HAS LOST PART OF THIS JOB: some of its keys were evicted or deleted, "
                "so pages would be missing. Give Redis `maxmemory-policy noeviction`, run "
                "`smartdedup reset`, and start again"
            )
        if type(error) is ResponseError and not _PASSING.search(str(error)):
            return StoreError(f"cannot use {self.name}: {error}")
        now = time.monotonic()
        self._retry_at = now + max(RETRY_SECONDS, now - began)
        reason = "it is full, so raise its maxmemory" if "maxmemory" in str(error) else error
        self._outage = outage = f"cannot use {self.name}: {reason}"
        return StoreDown(outage)
