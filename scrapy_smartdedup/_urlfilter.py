"""The crawl's judgement of URLs, with no crawler in it."""

from __future__ import annotations

import re
from typing import Any

from ._decision import DROP, DUPLICATE, KEEP, NEW, Decision
from ._errors import SettingError
from ._patterns.filter import PatternFilter
from ._settings.config import PREFIX, Config, misspellings
from ._stores.memory import MemorySeen
from ._traps.lists import Lists
from ._traps.spelling import trap_in
from ._urls.canonical import Url, UrlParser
from ._urls.keys import key_of, stock_form

INVALID = Decision(DROP, "invalid")
_NO_SCHEME = re.compile(
    r"(?://)?((?:[\w-]+\.)+[\w-]+\.?|localhost|\[[\da-fA-F:]+\])(:\d+)?(?:[/?#]|$)"
)


class UrlFilter:
    """Judges URLs one at a time, in one pass.

    >>> urls = UrlFilter("smart")
    >>> [urls.keep(f"https://shop.example/item/{n}") for n in (1, 2)]
    [True, False]

    Keywords are settings without their prefix, in lower case: `deny=[r"/logout"]`.
    """

    def __init__(self, mode: str = "smart", **settings: Any) -> None:
        named = {PREFIX + name.upper(): value for name, value in settings.items()}
        for warning in misspellings(named):
            raise SettingError(warning)
        # With no pages to learn from, `adaptive` is `simple`.
        config = Config.read({**named, PREFIX + "MODE": mode})
        self._parse = UrlParser(config.aliases()).parse
        self._lists = Lists(config)
        self._limits = config.trap_limits
        self._patterns = PatternFilter(config) if config.uses_patterns else None
        self._seen = MemorySeen()

    def _url(self, raw: str) -> Url:
        url = self._parse(raw)
        if not url.host and _NO_SCHEME.match(raw):
            return self._parse("https://" + raw.removeprefix("//"))
        return url

    def canonical(self, url: str) -> str:
        """The spelling that all aliases of the URL share."""
        return self._url(url).text

    def keep(self, url: str, method: str = "GET", body: bytes = b"") -> bool:
        return self.decide(url, method, body).action == KEEP

    def decide(self, url: str, method: str = "GET", body: bytes = b"") -> Decision:
        """Never raises: what is no URL is dropped by the rule `invalid`."""
        parsed, lists = self._parse(url), self._lists
        if not parsed.host:
            parsed = self._url(url)
        if lists.deny and (denial := lists.denial(url, parsed)):
            return denial
        if lists.allow and lists.allows(url):
            return (
                NEW if self._seen.add(key_of(stock_form(url) or url, method, body)) else DUPLICATE
            )
        if (
            self._patterns
            and method == "GET"
            and not body
            and (repeat := self._patterns.repeat(parsed))
        ):
            return repeat
        if trap := trap_in(parsed, self._limits):
            return trap
        if not parsed.host:
            return INVALID
        decision = self._patterns.judge(parsed, method, body) if self._patterns else NEW
        if decision.action == DROP or self._seen.add(key_of(parsed.text, method, body)):
            return decision
        return DUPLICATE
