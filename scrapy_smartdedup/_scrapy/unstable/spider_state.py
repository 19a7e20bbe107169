"""Save `spider.state` as the crawl goes. Scrapy saves it only at the end."""

import logging
import pickle
import time
from pathlib import Path

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.extensions import spiderstate

from ..._errors import StoreError

logger = logging.getLogger("scrapy_smartdedup")

_PICKLE_PROTOCOL = 4  # Scrapy's
_SLOW_SAVE = 0.005  # seconds of CPU: more than a page costs, so not to be spent on each
_PAUSE_FACTOR = 20  # slow saves then take a twentieth of the time


class SpiderState:
    """Keeps the file of Scrapy's SpiderState extension current. That extension still loads it."""

    def __init__(self, crawler: Crawler, *, is_durable: bool) -> None:
        self._crawler = crawler
        self._path: Path | None = None
        self._saved = b""
        self._next_save = 0.0
        self._has_warned = False
        if is_durable:
            crawler.signals.connect(self._spider_opened, signals.spider_opened)

    def flush(self) -> None:
        """Save the state, so that it outlasts the process, unless a warning has said otherwise."""
        if not self._path or time.monotonic() < self._next_save:
            return
        began = time.thread_time()
        try:
            data = self._pickled()
        except Exception as error:  # the spider may yet take out what cannot be pickled
            self._warn_once(f"cannot be pickled now ({error!r})")
            return
        cost = time.thread_time() - began
        self._save(data)
        if cost > _SLOW_SAVE:
            self._next_save = time.monotonic() + _PAUSE_FACTOR * cost
            self._warn_once("is too large to save after every page")

    def _spider_opened(self, spider: Spider) -> None:
        extension = self._crawler.get_extension(spiderstate.SpiderState)
        # A subclass may keep the state elsewhere. Without `state`, the file could not be loaded.
        if type(extension) is spiderstate.SpiderState and hasattr(spider, "state"):
            self._path = Path(extension.statefn)
            # The extension writes in place, and a kill at that moment would leave half a file.
            self._crawler.signals.disconnect(extension.spider_closed, signals.spider_closed)
            self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def _spider_closed(self) -> None:
        self._save(self._pickled())

    def _pickled(self) -> bytes:
        return pickle.dumps(getattr(self._crawler.spider, "state", {}), _PICKLE_PROTOCOL)

    def _save(self, data: bytes) -> None:
        assert self._path
        if data == self._saved:
            return
        draft = self._path.with_name(self._path.name + ".new")
        try:
            draft.touch(0o600)
            draft.write_bytes(data)
            draft.replace(self._path)
        except OSError as error:
            raise StoreError(f"spider.state cannot be written: {error}") from error
        self._saved = data

    def _warn_once(self, trouble: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning("spider.state %s, so a kill may lose its latest changes", trouble)
