"""Keep bans that expire, shared through the control and read from a local copy."""

import math
import re
import time
from datetime import timezone
from email.utils import parsedate_to_datetime
from functools import partial

from .._stores.background import Steps
from .._stores.base import Control
from .._urls.hosts import domains_of

TABLE = "bans"
GIVEN_UP_TABLE = "given_up"  # a worker tries a site again once its post is removed
BY_OPERATOR = "operator"


def _date(text: str | None) -> float | None:
    try:
        moment = parsedate_to_datetime(text or "")
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    except (ValueError, TypeError, OverflowError):
        return None


def retry_after(header: str | None, date: str | None = None) -> float | None:
    """Return seconds to wait. A date is held against the site's own clock, where it gives that."""
    if header and re.fullmatch(r"[0-9]{1,30}(\.[0-9]{1,9})?", header.strip()):
        return float(header)
    until = _date(header)
    return None if until is None else max(until - (_date(date) or time.time()), 0)


def pause_for(asked: float | None, strikes: int, cap: float) -> float:
    """Return the seconds that the site asked for, but at least 1, 2, 4 and so on."""
    return min(max(2.0 ** min(strikes - 1, 30), asked or 0), cap)


class Bans:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._until: dict[str, float] = {}
        self.by_operator: set[str] = set()  # such a ban covers the hosts under a domain

    def refreshing(self) -> Steps[bool]:
        """Return whether a ban was lifted or shortened before its time."""
        now, before = time.monotonic(), self._until.copy()
        posts = yield partial(self._control.posts, TABLE)
        meanwhile = dict(self._until.items() - before.items())
        self._until = {key: now + (math.inf if t is None else t) for key, (_, t) in posts.items()}
        self._until |= meanwhile
        self.by_operator = {key for key, (reason, _) in posts.items() if reason == BY_OPERATOR}
        return any(until > self._until.get(key, now) + 0.5 for key, until in before.items())

    def ban(self, key: str, seconds: float, reason: str) -> None:
        """Ban a site. A longer ban that is in force stays."""
        if self.left(key) < seconds:
            self._until[key] = time.monotonic() + seconds
            standing = self._control.posted(TABLE, key).seconds_left
            if standing is not None and standing < seconds:
                self._control.post(TABLE, key, reason, seconds)

    def sites(self) -> list[str]:
        return list(self._until)

    def left(self, key: str) -> float:
        if not self._until:
            return 0
        keys = [key, *self.by_operator.intersection(domains_of(key))]
        return max(max(self._until.get(one, 0) for one in keys) - time.monotonic(), 0)
