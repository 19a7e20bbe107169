"""End Scrapy crawls by themselves, keep every real page and say why the rest was skipped.

The names below and `scrapy_smartdedup.signals` are the public API. All else is private.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._errors import SettingError, StoreError
    from ._guard import Guard
    from ._limits.alerts import Alert
    from ._limits.funnel import Throttle
    from ._policy.decision import Decision
    from ._scrapy.addon import Addon
    from ._scrapy.dupefilter import SmartDupeFilter
    from ._scrapy.middlewares.link import LinkMiddleware
    from ._scrapy.middlewares.pace import PaceMiddleware
    from ._scrapy.middlewares.quota import QuotaMiddleware
    from ._scrapy.middlewares.trap import TrapMiddleware
    from ._scrapy.scheduler import Scheduler
    from ._urlfilter import UrlFilter

__all__ = [
    "Addon",
    "Alert",
    "Decision",
    "Guard",
    "LinkMiddleware",
    "PaceMiddleware",
    "QuotaMiddleware",
    "Scheduler",
    "SettingError",
    "SmartDupeFilter",
    "StoreError",
    "Throttle",
    "TrapMiddleware",
    "UrlFilter",
]

# Imported on first use, so that the command and the URL filter start without Scrapy.
_HOMES = {
    "Addon": "._scrapy.addon",
    "Alert": "._limits.alerts",
    "Decision": "._policy.decision",
    "Guard": "._guard",
    "LinkMiddleware": "._scrapy.middlewares.link",
    "PaceMiddleware": "._scrapy.middlewares.pace",
    "QuotaMiddleware": "._scrapy.middlewares.quota",
    "Scheduler": "._scrapy.scheduler",
    "SettingError": "._errors",
    "SmartDupeFilter": "._scrapy.dupefilter",
    "StoreError": "._errors",
    "Throttle": "._limits.funnel",
    "TrapMiddleware": "._scrapy.middlewares.trap",
    "UrlFilter": "._urlfilter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
