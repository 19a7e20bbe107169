"""Read items of any class. The library loads Scrapy, so it is imported only when it is needed."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from itemadapter import ItemAdapter


@cache
def item_adapter() -> type[ItemAdapter]:
    from itemadapter import ItemAdapter

    return ItemAdapter
