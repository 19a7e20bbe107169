"""Pages per site: in all, and per period."""

from __future__ import annotations

import time
from typing import NamedTuple

from .._bounded import Bounded
from .._settings.config import Config
from .._stores.base import Board
from .names import for_site


class Refusal(NamedTuple):
    limit: int
    wait: float | None  # until the next period; None if the total is spent


class Quotas:
    def __init__(self, config: Config, board: Board) -> None:
        self._totals = config.site_quota
        self._periods = config.period_quota
        self._board = board
        self._full: Bounded[str, int] = Bounded(100_000)

    def __bool__(self) -> bool:
        return bool(self._totals or self._periods)

    def spent(self, site: str) -> int | None:
        """The site's total quota, if it is known here to be used up."""
        return self._full.get(site)

    def check(self, site: str) -> int | None:
        """As `spent`, asking the store."""
        limit = for_site(self._totals, site)
        if limit is not None and self._board.charged(site) >= limit:
            return self._full.put(site, limit)
        return None

    def charge(self, site: str, token: bytes) -> Refusal | None:
        """Take one page from each quota. A token that was charged before goes free."""
        if period := for_site(self._periods, site):
            # Periods follow the clock in UTC, so that all workers and runs agree on them.
            number, gone = divmod(time.time(), period.seconds)
            left = period.seconds - gone
            account = f"{site} {period.seconds:g}s {number:.0f}"
            if site not in self._full and not self._board.charge(
                account, token, period.limit, left + 60
            ):
                return Refusal(period.limit, left)
        if (limit := for_site(self._totals, site)) is not None:
            total = self._board.charge(site, token, limit)
            if total is None or total >= limit:
                self._full.put(site, limit)
            if total is None:
                return Refusal(limit, None)
        return None
