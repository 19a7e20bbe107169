"""Save the crawl's state, and answer a store that is down or has failed."""

import logging
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

from ..._errors import StoreDown, StoreEmptied, StoreError
from ..._stores.base import Store
from ..._stores.site_cache import SiteCache
from ..events.alerts import Alerts, logger


class Storage:
    """Reports a `StoreError` in a `with` block. Raised into Scrapy, it would lose the request."""

    def __init__(
        self,
        store: Store,
        learned: Sequence[SiteCache[Any]],
        alerts: Alerts,
        count: Callable[[str], object],
        stop_crawl: Callable[[str], None],
    ) -> None:
        self.store = store
        self.learned = learned
        self._alerts = alerts
        self._count = count
        self._stop_crawl = stop_crawl
        self.failure: StoreError | None = None
        self.is_down = False

    def __enter__(self) -> None:
        while self.store.background.errors:
            self.report(self.store.background.errors.popleft())

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if isinstance(error, StoreError):
            self.report(error)
        return isinstance(error, StoreError)

    def save(self) -> None:
        """Save the requests first: a pattern must not be known before its request is safe."""
        is_later = self.store.background.is_running  # the store then keeps that order itself
        if self.store.is_shared and not is_later:
            self.store.commit()
        for sites in self.learned:
            sites.sync()
        if not is_later:
            self.store.commit()

    def when_journalled(self, then: Callable[[], object]) -> None:
        """Call it once the records of a round are safe. In a folder, one commit covers both."""
        if self.store.is_shared and (exact := [one for one in self.learned if one.is_exact]):
            exact[0].when_synced(then)
        else:
            then()

    def stop_background(self) -> None:
        """Make each call wait for the store from now on."""
        if self.store.background.is_running:
            with self:
                self.store.frontier.stop_leasing()
                self.save()
                self.store.commit()
            self.store.background.stop()

    def report(self, error: StoreError) -> None:
        if isinstance(error, StoreDown):
            if not self.is_down:
                self.is_down = True
                self._count("store/outages")
                message = f"{error}. The crawl waits for it, and loses nothing"
                self._alerts.alert("store", "", message, always_logged=True)
        elif self.failure is None:
            self.failure = error
            level = logging.CRITICAL if isinstance(error, StoreEmptied) else logging.ERROR
            message = f"{error}. The crawl stops"
            self._alerts.alert("store_failed", "", message, level, always_logged=True)
            self._stop_crawl("smartdedup_store_failed")

    def has_answered(self) -> None:
        if self.is_down:
            self.is_down = False
            logger.info("%s is back", self.store.name)
