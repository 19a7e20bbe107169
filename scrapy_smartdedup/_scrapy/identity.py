"""The key of a request: its method, canonical URL and body."""

from __future__ import annotations

from hashlib import blake2b

from scrapy import Request

from .._urls.keys import KEY_BYTES, key_of, stock_form
from .meta import SWITCH
from .opening import custom_fingerprinter
from .runtime import Runtime


class Identity:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.is_custom = custom_fingerprinter(runtime.crawler.settings) is not None

    def key(self, request: Request, raw: str | None = None) -> bytes:
        """With `raw`, the key that the request would have at that URL."""
        runtime, meta, raw = self._runtime, request.meta, raw or request.url
        if meta.get("verbatim_url"):
            text = raw
        elif not meta.get(SWITCH, True) or runtime.lists.allows(raw):
            return self.stock_key(request, raw)
        else:
            text = runtime.parse(raw).text
        return self._keyed(request, text)

    def is_seen(self, request: Request) -> bool:
        """Asks without marking. While the store is down, nothing is seen."""
        with self._runtime.guarded():
            return self.key(request) in self._runtime.store.seen
        return False

    def stock_key(self, request: Request, raw: str | None = None) -> bytes:
        """Equal where Scrapy's own fingerprints are equal."""
        raw = raw or request.url
        if not (self.is_custom or request.meta.get("verbatim_url")):
            if (form := stock_form(raw)) is None:
                self._runtime.herald.count("exact/url")
            raw = form or raw
        return self._keyed(request, raw)

    def _keyed(self, request: Request, url: str) -> bytes:
        fingerprinter = self._runtime.crawler.request_fingerprinter if self.is_custom else None
        if fingerprinter:
            try:
                spelled = request if url == request.url else request.replace(url=url)
                return blake2b(fingerprinter.fingerprint(spelled), digest_size=KEY_BYTES).digest()
            except ValueError:
                self._runtime.herald.count("exact/url")
        return key_of(url, request.method, request.body)
