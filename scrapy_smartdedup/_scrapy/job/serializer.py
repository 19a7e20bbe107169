"""Write requests as the bytes that a store holds."""

import pickle
from importlib import import_module
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.request import request_from_dict

from ..._errors import SettingError
from ..._stores import values
from ..._stores.upgrades import unpickled


class RequestSerializer:
    """Turns requests into bytes and back, and may raise anything, as a project's serializer may.

    A job folder is its owner's alone, so its requests are pickled, as Scrapy's are.
    """

    def __init__(self, crawler: Crawler, *, is_shared: bool) -> None:
        self._crawler = crawler
        self._module: Any = crawler.settings.get("SCHEDULER_SERIALIZER") or (
            None if is_shared else pickle
        )
        if isinstance(self._module, str):
            try:
                self._module = import_module(self._module)
            except ImportError as error:
                raise SettingError(f"SCHEDULER_SERIALIZER must name a module: {error}") from None

    def dump(self, request: Request) -> bytes:
        fields = request.to_dict(spider=self._crawler.spider)
        # As text, so that JSON can hold them too.
        fields["body"] = fields["body"].decode("latin-1")
        fields["headers"] = {
            name.decode("latin-1"): [value.decode("latin-1") for value in some]
            for name, some in fields["headers"].items()
        }
        if self._module is None:
            return values.REQUEST + values.dumps(fields, is_exact=True)
        if self._module is pickle:
            return pickle.dumps(fields, protocol=5)
        data = self._module.dumps(fields)
        return data.encode() if isinstance(data, str) else bytes(data)

    def load(self, data: bytes) -> Request:
        if data.startswith(values.REQUEST):
            fields = values.loads(data.removeprefix(values.REQUEST), is_exact=True)
        elif self._module:
            fields = self._module.loads(data)
        else:
            raise ValueError(
                "it is pickled, or in another format. If you trust all who can write to Redis, "
                "set SCHEDULER_SERIALIZER = 'pickle'"
            )
        fields["body"] = fields["body"].encode("latin-1")
        fields["headers"] = {
            name.encode("latin-1"): [value.encode("latin-1") for value in some]
            for name, some in fields["headers"].items()
        }
        return self._request(fields)

    def load_from_scrapy_redis(self, data: bytes) -> Request:
        return self._request(self._module.loads(data) if self._module else unpickled(data))

    def _request(self, fields: dict[str, Any]) -> Request:
        # Scrapy would import and call whatever is named there.
        if "_class" in fields and self._module is not pickle:
            kind = values.loaded_class(":".join(fields["_class"].rsplit(".", 1)))
            if not (kind and issubclass(kind, Request)):
                raise ValueError(f"{fields['_class']} is no request class that is loaded")
        return request_from_dict(fields, spider=self._crawler.spider)
