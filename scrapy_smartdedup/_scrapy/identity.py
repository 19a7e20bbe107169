"""Make a request's key from its method, canonical URL and body."""

from collections.abc import Callable
from hashlib import blake2b

from scrapy import Request
from scrapy.utils.request import RequestFingerprinterProtocol

from .._policy.lists import Lists
from .._policy.meta import SWITCH
from .._urls.canonical import Url
from .._urls.keys import KEY_BYTES, key_of, stock_form


class Identity:
    def __init__(
        self,
        parse: Callable[[str], Url],
        lists: Lists,
        fingerprinter: RequestFingerprinterProtocol | None,
        count: Callable[[str], object],
    ) -> None:
        """Key by URL, or by the project's own `fingerprinter` if it has one."""
        self._parse = parse
        self._lists = lists
        self._fingerprinter = fingerprinter
        self._count = count
        self.is_custom = fingerprinter is not None

    def key(self, request: Request, raw: str | None = None) -> bytes:
        """Return the request's key, or with `raw` the one that it would have at that URL."""
        meta, raw = request.meta, raw or request.url
        if meta.get("verbatim_url"):
            return self._keyed(request, raw)
        if not meta.get(SWITCH, True) or self._lists.allows(raw):
            return self.stock_key(request, raw)
        text = self._parse(raw).text
        if self.is_custom and "#" in raw and "#" not in text:  # it may tell fragments apart
            text += raw[raw.index("#") :]
        return self._keyed(request, text)

    def stock_key(self, request: Request, raw: str | None = None) -> bytes:
        """Return a key that is equal where Scrapy's own fingerprints are equal."""
        raw = raw or request.url
        if not (self.is_custom or request.meta.get("verbatim_url")):
            if (form := stock_form(raw)) is None:
                self._count("exact/url")
            raw = form or raw
        return self._keyed(request, raw)

    def _keyed(self, request: Request, url: str) -> bytes:
        if self._fingerprinter:
            try:
                spelled = request if url == request.url else request.replace(url=url)
                fingerprint = self._fingerprinter.fingerprint(spelled)
                return blake2b(fingerprint, digest_size=KEY_BYTES).digest()
            except ValueError:
                if stock_form(url) is not None:  # the fault is the fingerprinter's, not the URL's
                    raise
                self._count("exact/url")
        return key_of(url, request.method, request.body)
