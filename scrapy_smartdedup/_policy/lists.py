"""Keep the allow and deny lists: those of the settings, and what an operator adds to them."""

import re
from collections.abc import Iterable

from .._errors import SettingError
from .._settings import values
from .._settings.config import PREFIX, Config
from .._textfiles import read_lines, unquoted
from .._urls.canonical import Url
from .._urls.matchers import UrlMatcher
from .decision import DROP, Decision

# A `#` after a space starts a comment, unless both stand in a class such as `[^ #]`.
_BEFORE_COMMENT = re.compile(r"(?:\\.|\[[^\]]*\]|\S|\s+(?![\s#]))*")
_AS_IN_A_LIST = re.compile(r"""r?(".*"|'.*'),?""")


def read_deny_file(path: str) -> list[UrlMatcher]:
    patterns = []
    try:
        for number, line in read_lines(path):
            try:
                patterns.append(values.regex(_entry(line)))
            except ValueError as error:
                raise SettingError(f"{path}, line {number}, must be {error}") from None
    except SettingError as error:
        raise SettingError(f"{PREFIX}DENY_FILE: {error}") from None
    return patterns


def _entry(line: str) -> str:
    """Return the line without its comment and quotes."""
    text = found[0] if (found := _BEFORE_COMMENT.match(line)) else line
    text = unquoted(listed[1] if (listed := _AS_IN_A_LIST.fullmatch(text)) else text)
    if not text or not text.isprintable():
        raise ValueError("one regular expression or short pattern in printable text")
    return text


class Lists:
    def __init__(self, config: Config) -> None:
        from_file = read_deny_file(config.deny_file) if config.deny_file else []
        self.allow = self._fixed_allow = config.allow
        self.deny = self._fixed_deny = (*config.deny, *from_file)

    def steer(self, allow: Iterable[str], deny: Iterable[str]) -> bool:
        """Return whether the lists have changed."""
        before = self.allow, self.deny
        self.allow = (*self._fixed_allow, *values.allow_list(sorted(allow)))
        self.deny = (*self._fixed_deny, *values.regexes(sorted(deny)))
        return before != (self.allow, self.deny)

    def allows(self, raw: str) -> bool:
        return any(pattern.search(raw) for pattern in self.allow)

    def denial(self, raw: str, url: Url) -> Decision | None:
        for pattern in self.deny:
            if pattern.search(raw) or pattern.search(url.text):
                return Decision(DROP, "deny", pattern.pattern)
        return None
