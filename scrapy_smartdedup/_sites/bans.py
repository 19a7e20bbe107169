"""Bans that expire, shared through the board and read from a local copy."""

from __future__ import annotations

import math
import re
import time
from datetime import timezone
from email.utils import parsedate_to_datetime

from .._stores.base import Board
from .names import domains_of

TABLE = "bans"
BY_OPERATOR = "operator"


def _date(text: str | None) -> float | None:
    try:
        moment = parsedate_to_datetime(text or "")
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    except (ValueError, TypeError, OverflowError):
        return None


def retry_after(header: str | None, date: str | None = None) -> float | None:
    """Seconds to wait. A date is held against the site's own clock, where it gives that."""
    if header and re.fullmatch(r"[0-9]{1,30}(\.[0-9]{1,9})?", header.strip()):
        return float(header)
    until = _date(header)
    return None if until is None else max(until - (_date(date) or time.time()), 0)


def pause_for(asked: float | None, strikes: int, cap: float) -> float:
    """What the site asked for, or 1, 2, 4... seconds."""
    return min(2.0 ** min(strikes - 1, 30) if asked is None else max(asked, 0.1), cap)


class Bans:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._until: dict[str, float] = {}
        self.by_operator: set[str] = set()  # such a ban covers the hosts under a domain

    def refresh(self) -> bool:
        """Whether a ban was lifted or shortened before its time."""
        now, posts = time.monotonic(), self._board.posts(TABLE)
        before = self._until
        self._until = {key: now + (math.inf if t is None else t) for key, (_, t) in posts.items()}
        self.by_operator = {key for key, (reason, _) in posts.items() if reason == BY_OPERATOR}
        return any(until > self._until.get(key, now) + 0.5 for key, until in before.items())

    def ban(self, key: str, seconds: float, reason: str) -> None:
        """A longer ban that is in force stays."""
        if self.left(key) < seconds:
            self._until[key] = time.monotonic() + seconds
            standing = self._board.posts(TABLE).get(key, ("", 0))[1]
            if standing is not None and standing < seconds:
                self._board.post(TABLE, key, reason, seconds)

    def left(self, key: str) -> float:
        if not self._until:
            return 0
        keys = [key, *self.by_operator.intersection(domains_of(key))]
        return max(max(self._until.get(one, 0) for one in keys) - time.monotonic(), 0)
