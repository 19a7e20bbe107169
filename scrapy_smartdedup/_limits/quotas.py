"""Count the pages of each site: in all, and per period."""

import time
from functools import partial
from typing import NamedTuple

from .._bounded import Bounded
from .._settings.config import Config
from .._stores.background import Steps
from .._stores.base import Control
from .._urls.hosts import for_site

_SETTLING = 0.05  # seconds until a refusal that a refund could undo is looked at again
_PERIOD_MARGIN = 60  # seconds for which a period's account outlasts it, for clocks that differ


class Refusal(NamedTuple):
    limit: int
    wait: float | None  # until the next period; None if the total is spent
    is_provisional: bool = False  # a charge that is not settled may yet be given back


class Quotas:
    def __init__(self, config: Config, control: Control) -> None:
        self._of_round = ""
        self._totals = config.site_quota
        self._periods = config.period_quota
        self._control = control
        self._full: Bounded[str, int] = Bounded(100_000)
        # By site and URL, the accounts and token of each request that may not be sent after all.
        self._unsettled: dict[str, dict[str, tuple[list[str], bytes]]] = {}

    def begin_round(self, number: int) -> None:
        """Give each site its whole total again."""
        self._of_round = f" round {number}"
        self._full.clear()

    def __bool__(self) -> bool:
        return bool(self._totals or self._periods)

    def spent(self, site: str) -> int | None:
        """Return the site's total quota, if it is known here to be used up for good."""
        return None if site in self._unsettled else self._full.get(site)

    def check(self, site: str) -> int | None:
        """Return what `spent` does, after asking the store."""
        limit = for_site(self._totals, site)
        if limit is not None and self._control.charged(site + self._of_round) >= limit:
            self._full.put(site, limit)
        return self.spent(site)

    def charging(self, site: str, token: bytes, url: str) -> Steps[Refusal | None]:
        """Take one page from each quota, until `settle`. A token that was charged goes free."""
        accounts: list[str] = []
        refusal = yield from self._charging(site, token, accounts)
        if refusal and site in self._unsettled:
            for account in accounts:
                yield partial(self._control.refund, account, token)
            return Refusal(refusal.limit, _SETTLING, is_provisional=True)
        if accounts and not refusal:
            self._unsettled.setdefault(site, {})[url] = accounts, token
        return refusal

    def _charging(self, site: str, token: bytes, accounts: list[str]) -> Steps[Refusal | None]:
        if (period := for_site(self._periods, site)) and site not in self._full:
            # Periods follow the clock in UTC, so that all workers and runs agree on them.
            number, gone = divmod(time.time(), period.seconds)
            left = period.seconds - gone
            account = f"{site} {period.seconds:g}s {number:.0f}"
            ttl = left + _PERIOD_MARGIN
            if not (yield partial(self._control.charge, account, token, period.limit, ttl)):
                return Refusal(period.limit, left)
            accounts.append(account)
        if (limit := for_site(self._totals, site)) is not None:
            total = yield partial(self._control.charge, site + self._of_round, token, limit)
            if total is None or total >= limit:
                self._full.put(site, limit)
            if total is None:
                return Refusal(limit, None)
            accounts.append(site + self._of_round)
        return None

    def settle(self, site: str, url: str, *, is_sent: bool) -> None:
        unsettled = self._unsettled.get(site, {})
        accounts, token = unsettled.pop(url, ([], b""))
        if not unsettled:
            self._unsettled.pop(site, None)
        for account in () if is_sent else accounts:
            self._control.refund(account, token)
            self._full.pop(site, None)
