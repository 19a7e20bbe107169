"""Install every part with one line."""

import logging

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from .component import Component
from .job.job_names import job_folder
from .job.opening import is_same_component, is_set_to, read_config

logger = logging.getLogger("scrapy_smartdedup")

_MIDDLEWARES = (
    ("DOWNLOADER_MIDDLEWARES", "scrapy_smartdedup.TrapMiddleware", 60),  # after the offsite filter
    ("DOWNLOADER_MIDDLEWARES", "scrapy_smartdedup.PaceMiddleware", 560),  # answers before retries
    ("SPIDER_MIDDLEWARES", "scrapy_smartdedup.QuotaMiddleware", 30),
    ("SPIDER_MIDDLEWARES", "scrapy_smartdedup.LinkMiddleware", 40),  # sees what others add too
    ("SPIDER_MIDDLEWARES", f"{__package__}.middlewares.duplicate.DuplicateMiddleware", 990),
)
_REPLACED = {
    "DUPEFILTER_CLASS": "scrapy_smartdedup.SmartDupeFilter",
    "SCHEDULER": "scrapy_smartdedup.Scheduler",
}


class Addon(Component):
    """Installs our scheduler, dupefilter and middlewares, where the project has set no others."""

    def __init__(self, crawler: Crawler | None = None) -> None:
        self._crawler = crawler

    def update_settings(self, settings: BaseSettings) -> None:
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
            if not any(is_same_component(one, path) for one in listed):
                listed[path] = order
        if self._crawler:
            # Now, as Scrapy 2.13.0 would bury a later error under one of its own.
            read_config(self._crawler, warns=False)
            if settings["JOBDIR"] and not settings["SMART_DEDUP_REDIS_URL"]:
                # In the setting itself, so that `spider.state` moves too.
                priority = settings.getpriority("JOBDIR") or 0
                settings.set("JOBDIR", str(job_folder(self._crawler)), priority)
