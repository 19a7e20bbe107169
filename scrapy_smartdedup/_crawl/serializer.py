"""Requests as the bytes that a store holds."""

from __future__ import annotations

import pickle
from importlib import import_module
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.utils.request import request_from_dict

from .._errors import SettingError

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


class RequestSerializer:
    """Each method may raise anything, as the serializer that a project names may."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.module: Any = crawler.settings.get("SCHEDULER_SERIALIZER") or pickle
        if isinstance(self.module, str):
            try:
                self.module = import_module(self.module)
            except ImportError as error:
                raise SettingError(f"SCHEDULER_SERIALIZER must name a module: {error}") from None

    def dump(self, request: Request) -> bytes:
        fields = request.to_dict(spider=self._crawler.spider)
        # As text, so that JSON can hold them too.
        fields["body"] = fields["body"].decode("latin-1")
        fields["headers"] = {
            name.decode("latin-1"): [value.decode("latin-1") for value in values]
            for name, values in fields["headers"].items()
        }
        if self.module is pickle:
            return pickle.dumps(fields, protocol=5)
        data = self.module.dumps(fields)
        return data.encode() if isinstance(data, str) else bytes(data)

    def load(self, data: bytes) -> Request:
        fields = self.module.loads(data)
        fields["body"] = fields["body"].encode("latin-1")
        fields["headers"] = {
            name.encode("latin-1"): [value.encode("latin-1") for value in values]
            for name, values in fields["headers"].items()
        }
        return request_from_dict(fields, spider=self._crawler.spider)
