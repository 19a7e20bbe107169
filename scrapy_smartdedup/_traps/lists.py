"""The allow and deny lists: those of the settings, and those that an operator adds in mid-crawl."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._decision import DROP, Decision
from .._errors import SettingError
from .._settings import values
from .._settings.config import PREFIX, Config
from .._textfiles import read_lines, unquoted
from .._urls.canonical import Url


def read_deny_file(path: str) -> list[re.Pattern[str]]:
    patterns = []
    try:
        for number, line in read_lines(path):
            try:
                if not line.isprintable() or not unquoted(line):
                    raise ValueError("one regular expression in printable text")
                patterns.append(values.regex(unquoted(line)))
            except ValueError as error:
                raise SettingError(f"{path}, line {number}, must be {error}") from None
    except SettingError as error:
        raise SettingError(f"{PREFIX}DENY_FILE: {error}") from None
    return patterns


class Lists:
    def __init__(self, config: Config) -> None:
        from_file = read_deny_file(config.deny_file) if config.deny_file else []
        self._fixed = config.allow, (*config.deny, *from_file)
        self.allow, self.deny = self._fixed

    def steer(self, allow: Iterable[str], deny: Iterable[str]) -> bool:
        """Whether the lists have changed."""
        before = self.allow, self.deny
        self.allow = (*self._fixed[0], *map(re.compile, sorted(allow)))
        self.deny = (*self._fixed[1], *map(re.compile, sorted(deny)))
        return before != (self.allow, self.deny)

    def allows(self, raw: str) -> bool:
        return any(pattern.search(raw) for pattern in self.allow)

    def denial(self, raw: str, url: Url) -> Decision | None:
        for pattern in self.deny:
            if pattern.search(raw) or pattern.search(url.text):
                return Decision(DROP, "deny", pattern.pattern)
        return None
