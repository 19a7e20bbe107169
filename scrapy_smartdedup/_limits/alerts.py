"""Let one alert through per site and cause per hour, over all workers."""

import time
from typing import NamedTuple

from .._bounded import Bounded
from .._errors import StoreError
from .._stores.base import Control
from .._urls.display import printable, without_tokens

PERIOD = 3600


class Alert(NamedTuple):
    cause: str
    site: str  # empty if it concerns the whole crawl
    message: str


class AlertGate:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._raised: Bounded[tuple[str, str], float] = Bounded(100_000)

    def is_recent(self, cause: str, site: str) -> bool:
        return self._raised.get((cause, site), -PERIOD) + PERIOD > time.monotonic()

    def admit(self, cause: str, site: str, message: str) -> Alert | None:
        if self.is_recent(cause, site):
            return None
        self._raised.put((cause, site), time.monotonic())
        try:
            is_first = self._control.post("alerts", f"{cause} {site}", "", PERIOD, if_new=True)
        except StoreError:
            is_first = True  # with no store to ask, each worker speaks for itself
        return Alert(cause, printable(site), without_tokens(message)) if is_first else None
