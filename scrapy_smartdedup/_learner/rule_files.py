"""Write rules as a file that a person can edit, and as regular expressions."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._errors import SettingError
from .._settings.config import PREFIX
from .._textfiles import read_lines
from .._urls.escapes import ascii_host
from .._urls.patterns import pattern_regex

HEADER = "smartdedup-rules 1"
_INTRODUCTION = """\
# Rules for SMART_DEDUP_RULES. Under each site, `park` sets the URLs of a pattern aside from the
# start, and `keep` has them fetched whatever a `park` line or their pages say.
# In a pattern, # is a number, an id or a date; * is any text within a segment or a value;
# ** is any path; &** allows further parameters. [name] is the callback that the rule is for."""
_RULE = re.compile(r"(park|keep)\s+(?:(\[[^\]\s]+\])\s+)?(/\S*)(?:\s+#\s*(.*))?")
_SITE = re.compile(r"site\s+([^\s/#]+)(?:\s+#.*)?")


class Rule(NamedTuple):
    site: str
    verb: str
    callback: str  # empty, or `[name] `
    pattern: str
    remark: str = ""

    @property
    def identity(self) -> tuple[str, ...]:
        return self.site, self.verb, self.callback, self.pattern

    def regex(self) -> str:
        # The evidence on `/a/**` is not about `/a/` itself.
        return pattern_regex(re.escape(self.site), self.pattern, is_narrow=self.verb == "park")


def write_rules(rules: Iterable[Rule]) -> Iterator[str]:
    yield from (_INTRODUCTION, HEADER)
    site = None
    for rule in rules:
        if rule.site != site:
            yield f"\nsite {(site := rule.site)}"
        yield f"{rule.verb} {rule.callback}{rule.pattern}  # {rule.remark}".removesuffix("  # ")


def read_rules(path: str) -> list[Rule]:
    try:
        return list(_parse(path, read_lines(path)))
    except SettingError as error:
        raise SettingError(f"{PREFIX}RULES: {error}") from None


def _site(path: str, number: int, typed: str) -> str:
    try:
        return ascii_host(typed)
    except ValueError:
        raise SettingError(f"{path}, line {number}, must name a host") from None


def _parse(path: str, lines: list[tuple[int, str]]) -> Iterator[Rule]:
    number, first = lines[0] if lines else (1, "")
    if first.split() != HEADER.split():
        advice = (
            ": upgrade scrapy-smartdedup" if re.fullmatch(r"smartdedup-rules \d+", first) else ""
        )
        raise SettingError(f"{path}, line {number}, must be `{HEADER}`{advice}")
    site = None
    for number, line in lines[1:]:
        if found := _SITE.fullmatch(line):
            site = _site(path, number, found[1])
        elif site and (found := _RULE.fullmatch(line)) and "***" not in found[3]:
            yield Rule(site, found[1], f"{found[2]} " if found[2] else "", found[3], found[4] or "")
        else:
            raise SettingError(
                f"{path}, line {number}, must be `site HOST` or, below one, `park /PATTERN` or "
                "`keep /PATTERN`"
            )
