"""Spell each escape in one way. Stored keys rest on this, so it follows no library."""

import re
import string

from w3lib.url import safe_url_string

_UNRESERVED = string.ascii_letters + string.digits + "-._~"


class _Spelling:
    """Respells escapes.

    `literal` characters are never escaped; `reserved` ones mean something else when they are.
    """

    def __init__(self, literal: str, reserved: str) -> None:
        self._literal = frozenset(literal)
        self._other = re.compile(f"%[0-9A-Fa-f]{{2}}|[^{re.escape(literal + reserved)}]")

    def __call__(self, text: str) -> str:
        return self._other.sub(self._respell, text)

    def _respell(self, match: re.Match[str]) -> str:
        found = match[0]
        if len(found) == 3:
            character = chr(int(found[1:], 16))
            return character if character in self._literal else found.upper()
        return "".join(f"%{byte:02X}" for byte in to_bytes(found))


def to_bytes(text: str) -> bytes:
    """Return UTF-8, where a byte that was read as a surrogate is that byte again."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


spell_path = _Spelling(_UNRESERVED + ":@!$&'()*+,=", "/;")
_spell_query = _Spelling(_UNRESERVED + "/:@!$'()*,?;", "+=")


def ascii_host(typed: str) -> str:
    """Return a host, perhaps with a scheme or a port, as Scrapy spells it.

    May raise `ValueError`.
    """
    if typed.isascii():
        return typed.lower()
    scheme, mark, host = typed.lower().rpartition("://")
    return scheme + mark + safe_url_string(f"http://{host}/")[7:-1]


def spell_name(name: str) -> str:
    return _spell_query(name).replace("%20", "+")


def spell_value(value: str) -> str:
    return spell_name(value).replace("%3D", "=")
