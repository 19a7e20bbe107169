"""Scrapy crawls that end by themselves, keep every real page and say why they skipped the rest.

The names below and `scrapy_smartdedup.signals` are the public API. All else is private.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._components.addon import Addon
    from ._components.dupefilter import SmartDupeFilter
    from ._components.link_middleware import LinkMiddleware
    from ._components.pace_middleware import PaceMiddleware
    from ._components.quota_middleware import QuotaMiddleware
    from ._components.scheduler import Scheduler
    from ._components.trap_middleware import TrapMiddleware
    from ._decision import Decision
    from ._errors import SettingError, StoreError
    from ._guard import Guard
    from ._limits.alerts import Alert
    from ._limits.funnel import Throttle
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
    "Addon": "._components.addon",
    "Alert": "._limits.alerts",
    "Decision": "._decision",
    "Guard": "._guard",
    "LinkMiddleware": "._components.link_middleware",
    "PaceMiddleware": "._components.pace_middleware",
    "QuotaMiddleware": "._components.quota_middleware",
    "Scheduler": "._components.scheduler",
    "SettingError": "._errors",
    "SmartDupeFilter": "._components.dupefilter",
    "StoreError": "._errors",
    "Throttle": "._limits.funnel",
    "TrapMiddleware": "._components.trap_middleware",
    "UrlFilter": "._urlfilter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
