"""Make the 64-bit key by which a request is known in every store."""

from hashlib import blake2b
from zlib import crc32

from w3lib.url import canonicalize_url

KEY_BYTES = 8


def key_of(url: str, method: str = "GET", body: bytes = b"") -> bytes:
    data = url.encode("utf-8", "surrogatepass")
    if body or method != "GET":
        data = b"%s %d %s%s" % (method.encode(errors="replace"), len(data), data, body)
    return blake2b(data, digest_size=KEY_BYTES).digest()


def stock_form(url: str) -> str | None:
    """Return the spelling that Scrapy's own fingerprint rests on, if the URL has one."""
    try:
        return canonicalize_url(url)
    except ValueError:
        return None


def number_of(text: str) -> int:
    return crc32(text.encode(errors="replace"))
