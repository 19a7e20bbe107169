"""The add-on: one line that installs every part."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.utils.misc import load_object

from .._settings.config import Config
from .opening import is_set_to

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

logger = logging.getLogger("scrapy_smartdedup")

_MIDDLEWARES = (
    ("DOWNLOADER_MIDDLEWARES", "scrapy_smartdedup.TrapMiddleware", 60),  # after the offsite filter
    ("DOWNLOADER_MIDDLEWARES", "scrapy_smartdedup.PaceMiddleware", 560),  # answers before retries
    ("SPIDER_MIDDLEWARES", "scrapy_smartdedup.QuotaMiddleware", 30),
    ("SPIDER_MIDDLEWARES", "scrapy_smartdedup.LinkMiddleware", 40),  # sees what others add too
)
_REPLACED = {
    "DUPEFILTER_CLASS": "scrapy_smartdedup.SmartDupeFilter",
    "SCHEDULER": "scrapy_smartdedup.Scheduler",
}


class Addon:
    def update_settings(self, settings: BaseSettings) -> None:
        Config.read(settings)
        if settings.getpriority("DUPEFILTER_CLASS") == SETTINGS_PRIORITIES["command"]:
            raise NotConfigured  # `scrapy shell` fetches what it is told, and must not join a job
        for name, ours in _REPLACED.items():
            settings.set(name, ours, "addon")
        if not is_set_to(settings, "DUPEFILTER_CLASS", "scrapy_smartdedup"):
            logger.warning(
                "DUPEFILTER_CLASS is set to %s, which shuts out SmartDupeFilter: SMART_DEDUP_MODE "
                "has no effect until that setting is removed",
                settings["DUPEFILTER_CLASS"],
            )
        for name, path, order in _MIDDLEWARES:
            listed = settings[name]
            if not any(_is_same(one, path) for one in listed):
                listed[path] = order


def _is_same(listed: object, ours: str) -> bool:
    """A project may have placed the middleware itself, by path or class, or a subclass of it."""
    try:
        return issubclass(load_object(listed), load_object(ours))  # type: ignore[arg-type]
    except (ImportError, NameError, TypeError, ValueError):
        return False
