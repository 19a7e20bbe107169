"""Judge URLs as a crawl would, with no crawler."""

import re
from typing import Any

from ._errors import SettingError
from ._policy.candidate import Candidate
from ._policy.context import Context
from ._policy.decision import DROP, DUPLICATE, KEEP, Decision
from ._policy.lists import Lists
from ._policy.policy import Policy
from ._routes.rule import Routes
from ._rules import RULES
from ._settings.config import PREFIX, Config, misspellings
from ._stores.description import description_of
from ._stores.memory import MemoryStore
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
        config = Config.read({**named, PREFIX + "MODE": "simple" if mode == "adaptive" else mode})
        self._parse = UrlParser(config.aliases()).parse
        self._lists = Lists(config)
        store = MemoryStore(description_of(config))
        policy = Policy(RULES, Context(config, store, self._parse, self._lists))
        self._decide, routes = policy.admission().decide, policy.get(Routes)
        # Most of a list is repeats. The policy would drop each, so they need not be parsed for it.
        has_lists = self._lists.allow or self._lists.deny
        self._repeat = routes.patterns.repeat if routes and not has_lists else None
        self._seen = store.seen

    def _url(self, raw: str) -> Url:
        url = self._parse(raw)
        if not url.host and _NO_SCHEME.match(raw):
            return self._parse("https://" + raw.removeprefix("//"))
        return url

    def canonical(self, url: str) -> str:
        """Return the spelling that all aliases of the URL share."""
        return self._url(url).text

    def keep(self, url: str, method: str = "GET", body: bytes = b"") -> bool:
        return self.decide(url, method, body).action == KEEP

    def decide(self, url: str, method: str = "GET", body: bytes = b"") -> Decision:
        """Judge a URL, and never raise: what is no URL is dropped by the rule `invalid`."""
        if self._repeat and method == "GET" and not body and (repeat := self._repeat(url)):
            return repeat
        parsed = self._url(url)
        is_allowed = bool(self._lists.allow) and self._lists.allows(url)
        decision = self._decide(Candidate(url, parsed, method, body, is_allowed), self._mark)
        is_no_url = not (parsed.host or is_allowed) and decision is DUPLICATE
        return INVALID if is_no_url else decision

    def _mark(self, candidate: Candidate) -> bool:
        if candidate.is_allowed:
            return self._seen.add(
                key_of(stock_form(candidate.raw) or candidate.raw, candidate.method, candidate.body)
            )
        return bool(candidate.url.host) and self._seen.add(
            key_of(candidate.url.text, candidate.method, candidate.body)
        )
