"""The board and the journal in Redis. Their keys lie outside the shards."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from .base import Board, Journal
from .redis_link import RedisLink, milliseconds


class RedisBoard(Board):
    def __init__(self, link: RedisLink) -> None:
        self._link = link

    def _run(self, script: str, name: str, *args: Any) -> Any:
        return self._link.script((script,), [self._link.key(script, name)], *args)

    def advance(self, key: str, step: float, tolerance: float) -> tuple[bool, float]:
        moved, ahead = self._run("advance", key, step * 1e6, tolerance * 1e6)
        return bool(moved), ahead / 1e6

    def charge(
        self, account: str, token: bytes, limit: int, ttl: float | None = None
    ) -> int | None:
        total = self._run("charge", account, token, limit, milliseconds(ttl))
        return None if total < 0 else int(total)

    def charged(self, account: str) -> int:
        return int(self._link.call(self._link.client.scard, self._link.key("charge", account)))

    def _posts(self, table: str, *args: Any) -> Any:
        values = f"{self._link.prefix}posts:{{{table}}}"
        return self._link.script(("posts",), [values, values + ":ends"], *args)

    def post(
        self, table: str, name: str, value: str, ttl: float | None = None, *, if_new: bool = False
    ) -> bool:
        return bool(self._posts(table, "add" if if_new else "set", name, value, milliseconds(ttl)))

    def remove(self, table: str, name: str) -> bool:
        return bool(self._posts(table, "remove", name))

    def posts(self, table: str) -> dict[str, tuple[str, float | None]]:
        return {
            name.decode(): (value.decode(), None if left < 0 else left / 1000)
            for name, value, left in self._posts(table, "list")
        }

    def tally(self, table: str, counts: Mapping[str, int], ttl: float | None) -> dict[str, int]:
        pairs = [part for pair in counts.items() for part in pair]
        totals = self._run("tally", table, milliseconds(ttl), *pairs)
        return {name: int(float(total)) for name, total in zip(counts, totals, strict=True)}

    def top(self, table: str, size: int) -> dict[str, int]:
        link = self._link
        rows = link.call(
            link.client.zrevrange, link.key("tally", table), 0, size - 1, withscores=True
        )
        return {name.decode(): int(count) for name, count in rows}

    def drop_tally(self, table: str) -> None:
        self._link.call(self._link.client.delete, self._link.key("tally", table))


class RedisJournal(Journal):
    def __init__(self, link: RedisLink) -> None:
        self._link = link

    def _run(self, topic: str, *args: Any) -> Any:
        return self._link.script(("journal",), [self._link.key("journal", topic)], *args)

    def exchange(self, topic: str, after: int, entry: bytes | None) -> list[tuple[int, bytes]]:
        rows = (row.partition(b" ") for row in self._run(topic, "exchange", after, entry or b""))
        return [(int(number), found) for number, _, found in rows]

    def compact(self, topic: str, upto: int, snapshot: bytes) -> None:
        self._run(topic, "compact", upto, snapshot)

    def topics(self) -> list[str]:
        start = self._link.key("journal")
        keys = self._link.call(lambda: set(self._link.client.scan_iter(start + "*", count=1000)))
        return sorted(unquote(key.decode().removeprefix(start)) for key in keys)
