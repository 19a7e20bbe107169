"""When a site may next be asked: its bans and its rate, together."""

from __future__ import annotations

import math
import time

from .._bounded import Bounded
from .._settings.config import Config
from .._stores.base import Board
from .bans import Bans, pause_for
from .funnel import throttle
from .names import for_site


class Pace:
    def __init__(self, config: Config, board: Board) -> None:
        self._config = config
        self._board = board
        self.bans = Bans(board)
        self._strikes: Bounded[str, tuple[int, float]] = Bounded(10_000)
        self._recovered: Bounded[str, float] = Bounded(10_000)
        self._next_turn: Bounded[str, float] = Bounded(10_000)
        self.given_up: set[str] = set()

    def ban_left(self, site: str, host: str) -> float:
        return max(self.bans.left(site), self.bans.left(host))

    def known_wait(self, site: str, host: str) -> float:
        """Seconds for which the site need not be asked about, as far as is known here."""
        turn = self._next_turn.get(site, 0) - time.monotonic()
        return max(self.ban_left(site, host), turn)

    def wait(self, site: str, host: str) -> float:
        """Seconds until the site may be asked. With 0, the turn is taken."""
        if known := self.known_wait(site, host):
            return known
        if not (rate := for_site(self._config.rate, site)):
            return 0
        burst, now = for_site(self._config.burst, site) or 0, time.monotonic()
        answer = throttle(self._board, site, rate, burst)
        self._next_turn.put(site, now + answer.reset_after - burst * rate.seconds / rate.limit)
        return max(answer.retry_after, 0.001) if answer.limited else 0

    def refused(self, site: str, asked: float | None, reason: str) -> float:
        """Pause the site, and say for how long: for ever, once it is given up."""
        strikes, until = self._strikes.get(site, (0, 0))
        now = time.monotonic()
        # Answers to requests that were already on their way are the same refusal.
        strikes += now >= until
        if strikes > self._config.ban_limit:
            self.given_up.add(site)
            return math.inf
        seconds = pause_for(asked, strikes, self._config.ban_max)
        self._strikes.put(site, (strikes, now + seconds if now >= until else until))
        self.bans.ban(site, seconds, reason)
        return seconds

    def answered(self, site: str) -> None:
        if site not in self._strikes:
            return
        if self.bans.left(site):
            self._strikes[site] = 0, self._strikes[site][1]
        else:
            del self._strikes[site]
            self._recovered.put(site, time.time())

    def has_recovered(self, site: str, since: float) -> bool:
        return self._recovered.get(site, 0) > since
