"""What stands between a request and its download, whichever scheduler it came from."""

from __future__ import annotations

import os

from scrapy import Request

from .._decision import DROP, Decision
from .._sites.quotas import Refusal
from .._urls.keys import KEY_BYTES
from .meta import is_page, is_retry, mark_as_tried
from .runtime import Runtime


def denial(runtime: Runtime, request: Request) -> Decision | None:
    if not runtime.lists.deny or (request.meta.get("dont_obey_robotstxt") and not is_page(request)):
        return None
    return runtime.lists.denial(request.url, runtime.parse(request.url))


def over_quota(limit: int, site: str, *, is_total: bool = True) -> Decision:
    return Decision(DROP, "quota" if is_total else "period_quota", site, limit)


def charge(runtime: Runtime, request: Request, token: bytes | None = None) -> Refusal | None:
    """Take the download from its site's quotas. A retry is free."""
    if not runtime.quotas or not is_page(request) or is_retry(request):
        return None
    site = runtime.site_of(request.url)
    refusal = runtime.quotas.charge(site, token or os.urandom(KEY_BYTES))
    if refusal is None:
        mark_as_tried(request)
    if refusal or runtime.quotas.spent(site) is not None:
        limit = refusal.limit if refusal else runtime.quotas.spent(site)
        period = " for this period" if refusal and refusal.wait is not None else ""
        runtime.herald.alert(
            "quota", site, f"{site} has reached its quota of {limit} pages{period}"
        )
    return refusal
