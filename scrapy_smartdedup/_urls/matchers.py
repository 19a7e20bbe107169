"""Match URLs with what a person typed: a regular expression, or a short pattern."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import unquote_to_bytes

from .canonical import UrlParser
from .dates import DATE
from .escapes import ascii_host
from .patterns import pattern_regex

logger = logging.getLogger("scrapy_smartdedup")

_Test = Callable[[str], object]
_CALLBACK = r"(?:\[[^\]\s]+\]\s+)?"
_SHORT_PATTERN = re.compile(
    rf"{_CALLBACK}(?:(?:https?://)?(\*|(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d+)?)\s*)?{_CALLBACK}"
    rf"(/(?:{re.escape(DATE)}|[^\s\\^|\[\]{{}}])*)"
)
_NEEDS_DECODING = re.compile(r"[^\x00-\x7f]|\\[uUN]").search
_ESCAPES = re.compile(r"(?:%[89A-F][0-9A-F]|%20)+", re.IGNORECASE)
_PUNYCODE = re.compile(r"(?<=[/.@])xn--([a-z0-9-]{1,59})(?=[./:]|$)")
_parse = lru_cache(maxsize=16)(UrlParser().parse)  # a list asks about one URL many times over


@dataclass(frozen=True)
class UrlMatcher:
    """Matches URLs.

    `search(url)` is true for the URLs that are meant. `pattern` is the text as it was typed.
    """

    pattern: str
    search: _Test = field(compare=False, repr=False)


def url_matcher(typed: str | re.Pattern[str], *, is_generous: bool = False) -> UrlMatcher:
    """Compile a regex or a short pattern, or raise what `re.compile` raises.

    Some texts are both, such as `/item/#`. They are regexes, so that no list that works begins to
    drop more. For a list that lets URLs through, `is_generous` has them match either way.
    """
    if not isinstance(typed, str):
        return UrlMatcher(typed.pattern, _regex_test(typed))
    short = _SHORT_PATTERN.fullmatch(typed) if "***" not in typed else None
    if short and _is_no_regex(typed):
        return UrlMatcher(typed, _pattern_test(short[1], short[2], is_narrow=not is_generous))
    as_regex = _regex_test(re.compile(typed))
    if not short or not re.search(r"(?<!\.)\*|[#{]|\?.*=", short[2]):
        return UrlMatcher(typed, as_regex)
    if is_generous:
        as_pattern = _pattern_test(short[1], short[2], is_narrow=False)
        return UrlMatcher(typed, lambda url: as_regex(url) or as_pattern(url))
    if not as_regex(f"https://{short[1] or 'a'}{re.sub('[*#]', '1', short[2])}"):
        _warn_once(typed, typed_pattern(short[1], short[2]))
    return UrlMatcher(typed, as_regex)


def typed_pattern(site: str | None, pattern: str) -> str:
    """Return the spelling of a short pattern that is never taken for a regex.

    >>> typed_pattern("shop.example", "/item/#"), typed_pattern(None, "/item/#")
    ('shop.example /item/#', '*/item/#')
    """
    pattern = re.sub(f"^{_CALLBACK}", "", pattern)
    return f"{site} {pattern}" if site else pattern if "**" in pattern else f"*{pattern}"


def _is_no_regex(short: str) -> bool:
    """Return whether it must be a pattern.

    No regex has `**` or starts with `*`, and no URL has a space.
    """
    return "**" in short or bool(re.search(r"^(?:https?://)?\*|\s", short))


@lru_cache(maxsize=1000)
def _warn_once(typed: str, spelling: str) -> None:
    logger.warning(
        "%r is read as a regular expression. If it is meant as a short pattern, write %r",
        typed,
        spelling,
    )


def _pattern_test(host: str | None, pattern: str, *, is_narrow: bool) -> _Test:
    site = "[^/?#]*" if host in (None, "*") else re.escape(ascii_host(host or "")) + r"(?::\d+)?"
    search = re.compile(pattern_regex(site, pattern, is_narrow=is_narrow)).search
    return lambda url: search(url) or search(_parse(url).text)


def _regex_test(regex: re.Pattern[str]) -> _Test:
    """Make a regex's test.

    Scrapy escapes what is not ASCII, so a regex that names such text gets the URL decoded.
    """
    text = regex.pattern
    if not (_NEEDS_DECODING(text) or " " in text):
        return regex.search
    composed = re.compile(normalize("NFC", text), regex.flags).search
    if " " in text or "%" in text or "xn--" in text:  # it may name the escaped form too
        return lambda url: regex.search(url) or composed(_decoded(url))
    return lambda url: composed(_decoded(url))


@lru_cache(maxsize=16)
def _decoded(url: str) -> str:
    return normalize("NFC", _ESCAPES.sub(_unescaped, _PUNYCODE.sub(_label, url, count=8)))


def _unescaped(escapes: re.Match[str]) -> str:
    data = unquote_to_bytes(escapes[0])
    with suppress(UnicodeError):
        return data.decode()
    return data.decode("latin-1")  # a query is escaped in the charset of its page


def _label(punycode: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return punycode[1].encode().decode("punycode")
    return punycode[0]
