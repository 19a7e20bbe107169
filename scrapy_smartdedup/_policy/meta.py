"""Name the keys of `meta` that we read and write."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

SWITCH = "smart_dedup"
FRUITFUL = "smart_dedup_fruitful"
REPEATS = "smart_dedup_repeats"
CHANGE = "smart_dedup_change"
# What Scrapy writes into `meta` on the way to one answer.
OF_ONE_TRY = ("redirect_urls", "redirect_times", "redirect_ttl", "redirect_reasons", "retry_times")

# Keys by which Scrapy and its plugins are steered. Any other may hold part of an item.
_TECHNICAL = tuple(
    """_ allow_ autothrottle bindaddress cache cookie depth dont_ download_ ftp_ give_up_ handle_
    http_ impersonate is_start_request link_text max_retry playwright priority_adjust proxy
    redirect_ referrer_ retry_ rule smart_dedup splash verbatim_url zyte_""".split()
)
_IS_COUNTER = re.compile(
    r"(?:\w+_)?(?:hops?|page|level|depth|step|tries|retries|attempts?)"
).fullmatch


@lru_cache(maxsize=1000)
def _is_technical(key: object) -> bool:
    return str(key).startswith(_TECHNICAL)


def item_parts_of(request: Any) -> Iterator[tuple[str, object]]:
    """Yield each argument and `meta` key that may carry half an item. Flags and counters do not."""
    for name, value in request.cb_kwargs.items():
        yield f"cb_kwargs[{name!r}]", value
    for key, value in request.meta.items():
        if _is_technical(key) or value is None or isinstance(value, bool):
            continue
        if not (isinstance(value, int) and _IS_COUNTER(str(key))):
            yield f"meta[{key!r}]", value
