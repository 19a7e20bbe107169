"""Say when a site may next be asked: its bans and its rate, together."""

import math
import time
from collections import Counter
from functools import partial
from typing import NamedTuple

from .._bounded import Bounded
from .._settings.config import Config
from .._settings.values import Rate
from .._stores.background import Steps, run_steps
from .._stores.base import Control
from .._urls.hosts import for_site
from .bans import Bans, pause_for
from .funnel import Throttle, throttle


class _Strikes(NamedTuple):
    in_a_row: int = 0
    until: float = 0  # the end of the last one's pause


class Pace:
    def __init__(self, config: Config, control: Control) -> None:
        self._config = config
        self._control = control
        self.bans = Bans(control)
        self._strikes: Bounded[str, _Strikes] = Bounded(10_000)
        self._recovered: Bounded[str, float] = Bounded(10_000)
        self._next_turn: Bounded[str, float] = Bounded(10_000)
        self._delays: dict[str, float] = {}  # from robots.txt
        self._unpaced: set[str] = set()  # hosts whose first request left with no turn
        self.has_rates = bool(config.rate or config.crawl_delay)
        self.given_up: set[str] = set()
        self.pauses: Counter[str] = Counter()  # since they were last counted

    def slow_down(self, site: str, host: str, seconds: float) -> None:
        self._delays[site] = max(seconds, self._delays.get(site, 0))
        self._unpaced.add(host)

    def owes_turn(self, host: str) -> bool:
        """Return True once: the request that waited for robots.txt must queue again."""
        is_owed = host in self._unpaced
        self._unpaced.discard(host)
        return is_owed

    def rate_of(self, site: str) -> tuple[Rate | None, int]:
        """Return the site's rate and burst. Of the setting and robots.txt, the slower wins."""
        rate, delay = for_site(self._config.rate, site), self._delays.get(site)
        if delay is None:
            return rate, (for_site(self._config.burst, site) or 0) if rate else 0
        return rate if rate and rate.seconds / rate.limit > delay else Rate(1, delay), 0

    def ban_left(self, site: str, host: str) -> float:
        return max(self.bans.left(site), self.bans.left(host))

    def known_wait(self, site: str, host: str) -> float:
        """Return seconds for which the site need not be asked about, as far as is known here."""
        turn = self._next_turn.get(site, 0) - time.monotonic()
        return max(self.ban_left(site, host), turn)

    def wait(self, site: str, host: str) -> float:
        """Return seconds until the site may be asked. With 0, the turn is taken."""
        return run_steps(self.taking_turn(site, host))

    def taking_turn(self, site: str, host: str) -> Steps[float]:
        if known := self.known_wait(site, host):
            return known
        rate, burst = self.rate_of(site)
        if not rate:
            return 0
        now = time.monotonic()
        answer: Throttle = yield partial(throttle, self._control, site, rate, burst)
        self._next_turn.put(site, now + answer.reset_after - burst * rate.seconds / rate.limit)
        return max(answer.retry_after, 0.001) if answer.limited else 0

    def refused(self, site: str, asked: float | None, reason: str) -> float:
        """Pause the site, and say for how long: for ever, once it is given up."""
        strikes, until = self._strikes.get(site, _Strikes())
        now = time.monotonic()
        # Answers to requests that were already on their way are the same refusal.
        strikes += now >= until
        if strikes > self._config.ban_limit:
            self.given_up.add(site)
            return math.inf
        self.pauses[site] += now >= until
        seconds = pause_for(asked, strikes, self._config.ban_max)
        self._strikes.put(site, _Strikes(strikes, now + seconds if now >= until else until))
        self.bans.ban(site, seconds, reason)
        return seconds

    def revive(self, site: str) -> None:
        self.given_up.discard(site)
        self._strikes.pop(site, None)

    def answered(self, site: str) -> None:
        if site not in self._strikes:
            return
        if self.bans.left(site):
            self._strikes[site] = self._strikes[site]._replace(in_a_row=0)
        else:
            del self._strikes[site]
            self._recovered.put(site, time.time())

    def has_recovered(self, site: str, since: float) -> bool:
        return self._recovered.get(site, 0) > since
