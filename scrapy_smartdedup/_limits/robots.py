"""Say what a site says in its robots.txt about its pace and its parameters."""

import math
import re

from protego import Protego

from .._urls.escapes import spell_name

MAX_BYTES = 500 * 1024  # what RFC 9309 asks a crawler to read
# Protego reads no `Clean-param`. The directive holds for every user agent, wherever it stands.
_CLEAN_PARAM = re.compile(r"^[ \t]*clean-param[ \t]*:[ \t]*([^\s#]+)", re.IGNORECASE | re.MULTILINE)


def text_of(body: bytes) -> str:
    return "\n".join(body[:MAX_BYTES].decode("utf-8-sig", "replace").splitlines())


def clean_params(text: str) -> set[str]:
    """Return the parameters that are said to make no difference to a page.

    >>> sorted(clean_params("Clean-param: ref&sid /forum/  # a comment"))
    ['ref', 'sid']
    """
    names = (name for line in _CLEAN_PARAM.findall(text) for name in line.split("&"))
    return {spell_name(name) for name in names if name and name[0] != "/"}


def crawl_delay(text: str, user_agent: str) -> float | None:
    seconds = Protego.parse(text).crawl_delay(user_agent)
    return seconds if seconds and 0 < seconds < math.inf else None
