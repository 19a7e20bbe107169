"""Tell the operator: raise alerts, and log messages once."""

import logging

from scrapy.crawler import Crawler

from ... import signals
from ..._limits.alerts import AlertGate
from ..._limits.senders import AlertSenders
from ..._urls.display import printable

logger = logging.getLogger("scrapy_smartdedup")


class Alerts:
    def __init__(self, crawler: Crawler, gate: AlertGate, senders: AlertSenders) -> None:
        self._crawler = crawler
        self._gate = gate
        self._senders = senders
        self._said: set[str] = set()
        self.is_recent = gate.is_recent
        self.close = senders.close

    def say_once(self, level: int, message: str, *args: object) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.log(level, message, *args, extra={"spider": self._crawler.spider})

    def alert(
        self,
        cause: str,
        site: str,
        message: str,
        level: int = logging.WARNING,
        *,
        always_logged: bool = False,
    ) -> None:
        """Raise an alert.

        What stops or stalls this worker is `always_logged`, whoever raised the hour's alert.
        """
        crawler, alert = self._crawler, self._gate.admit(cause, site, message)
        if alert or always_logged:
            logger.log(level, "Alert: %s", printable(message), extra={"spider": crawler.spider})
        if alert:
            assert crawler.stats is not None
            crawler.stats.inc_value(f"smartdedup/alert/{cause}")
            crawler.signals.send_catch_log(signals.alert_raised, alert=alert, spider=crawler.spider)
            self._senders.send(alert)
