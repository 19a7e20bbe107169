"""Keep quotas, rates, bans, lists and tallies in Redis."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..base import Control, Post
from .connection import AT_ONCE, RedisConnection, milliseconds, quoted


class RedisControl(Control):
    """Keeps its keys outside the shards, and reads and writes large tables in parts."""

    def __init__(self, redis: RedisConnection) -> None:
        self._redis = redis

    def _run_once(self, script: str, name: str, *args: Any) -> Any:
        return self._redis.script_once((script,), [self._redis.key(script, name)], *args)

    def advance(self, key: str, step: float, tolerance: float) -> tuple[bool, float]:
        moved, ahead = self._run_once("advance", key, step * 1e6, tolerance * 1e6)
        return bool(moved), ahead / 1e6

    def charge(
        self, account: str, token: bytes, limit: int, ttl: float | None = None
    ) -> int | None:
        keys = [self._redis.key("charge", account)]
        total = self._redis.script(("charge",), keys, token, limit, milliseconds(ttl))
        return None if total < 0 else int(total)

    def refund(self, account: str, token: bytes) -> None:
        self._redis.call(self._redis.client.srem, self._redis.key("charge", account), token)

    def charged(self, account: str) -> int:
        return int(self._redis.call(self._redis.client.scard, self._redis.key("charge", account)))

    def _posts(self, table: str, *args: Any) -> Any:
        values = f"{self._redis.prefix}posts:{{{quoted(table)}}}"
        return self._redis.script_once(("posts",), [values, values + ":ends"], *args)

    def post(
        self, table: str, name: str, value: str, ttl: float | None = None, *, if_new: bool = False
    ) -> bool:
        return bool(self._posts(table, "add" if if_new else "set", name, value, milliseconds(ttl)))

    def remove(self, table: str, name: str) -> bool:
        return bool(self._posts(table, "remove", name))

    def posts(self, table: str) -> dict[str, Post]:
        rows, cursor = [], None
        while cursor != b"0":
            cursor, some = self._posts(table, "list", cursor or 0)
            rows += some
        return {
            name.decode(): Post(value.decode(), None if left < 0 else left / 1000)
            for name, value, left in rows
            if left
        }

    def tally(self, table: str, counts: Mapping[str, int], ttl: float | None) -> dict[str, int]:
        pairs, totals = [part for pair in counts.items() for part in pair], []
        for at in range(0, len(pairs), 2 * AT_ONCE):
            some = pairs[at : at + 2 * AT_ONCE]
            totals += self._run_once("tally", table, milliseconds(ttl), *some)
        return {name: int(float(total)) for name, total in zip(counts, totals, strict=True)}

    def tallied(self, table: str, names: Sequence[str]) -> dict[str, int]:
        counts, keys = [], [self._redis.key("tally", table)]
        for at in range(0, len(names), AT_ONCE):
            counts += self._redis.script(("tallied",), keys, *names[at : at + AT_ONCE])
        return {name: int(float(count)) for name, count in zip(names, counts, strict=True)}

    def top(self, table: str, size: int) -> dict[str, int]:
        redis, key, found = self._redis, self._redis.key("tally", table), {}
        for at in range(0, size, AT_ONCE):
            last = min(at + AT_ONCE, size) - 1
            rows = redis.call(redis.client.zrevrange, key, at, last, withscores=True)
            found.update({name.decode(): int(count) for name, count in rows})
            if len(rows) < AT_ONCE:
                break
        return found

    def drop_tally(self, table: str) -> None:
        self._redis.call(self._redis.client.unlink, self._redis.key("tally", table))
