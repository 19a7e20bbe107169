"""Learned traits as a file that a person can edit, and as regular expressions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._errors import SettingError
from .._settings.config import PREFIX
from .._textfiles import read_lines

HEADER = "smartdedup-rules 1"
_INTRODUCTION = """\
# Rules for SMART_DEDUP_RULES. Under each site, `park` marks a kind of URL as barren from the start,
# and `keep` lets a kind through whatever its pages say.
# In a pattern, # is a number, an id or a date; * is any text within a segment or a value;
# ** is any path; &** allows further parameters. [name] is the callback that the rule is for."""
_RULE = re.compile(r"(park|keep)\s+(?:(\[[^\]\s]+\])\s+)?(/\S*)(?:\s+#\s*(.*))?")
_SITE = re.compile(r"site\s+([^\s/#]+)(?:\s+#.*)?")
_WILDCARDS = {
    "#": "(?:[0-9a-f]{7,64}|[0-9]+)",
    "*": "[^/?#]*",
    "**": "[^?#]*",
    "/**/": "/(?:[^?#]*/)?",
}
_NAME_END = "(?:[=&#]|$)"
_WILDCARD = re.compile(r"(/\*\*/|\*\*|\*|#)")


class Rule(NamedTuple):
    site: str
    verb: str
    callback: str  # empty, or `[name] `
    pattern: str
    remark: str = ""

    def regex(self) -> str:
        path, _, query = self.pattern.partition("?")
        pieces = (_WILDCARDS.get(piece) or re.escape(piece) for piece in _WILDCARD.split(path))
        start = f"^https?://{re.escape(self.site)}{''.join(pieces)}"
        if self.verb == "park":
            start = _narrowed(start, path)
        if not query:
            return start + "(?:#|$)"
        pairs = [part.partition("=")[::2] for part in query.split("&") if part != "**"]
        present = "".join(f"(?=(?:[^#]*&)?{_query_text(n)}{_value(v)})" for n, v in pairs)
        names = "|".join(_query_text(name) for name, _ in pairs)
        no_other = f"(?!(?:[^#]*&)?(?!(?:{names}){_NAME_END})[^&#])"
        return f"{start}\\?{present}{'' if query.endswith('&**') else no_other}"


def _narrowed(regex: str, path: str) -> str:
    """The evidence on `/a/**` is not about `/a/` itself, nor that on `/**/a` about `/a`."""
    if re.search(r"./\*+$", path):
        return regex.removesuffix("*") + "+"
    if path.startswith("/**/") and ":" not in path:
        return regex.replace(_WILDCARDS["/**/"], "/[^?#]*/", 1)
    return regex


def _query_text(text: str) -> str:
    """Links spell a query's punctuation either way."""
    spelled = (
        "[^&#]*" if c == "*" else _WILDCARDS["#"] if c == "#" else r"(?:\+|%20)" if c == "+"
        else f"(?:{re.escape(c)}|%{ord(c):02X})" if c in "/:@!$'(),?=" else re.escape(c)
        for c in text
    )  # fmt: skip
    return "".join(spelled)


def _value(value: str) -> str:
    if value == "*":
        return _NAME_END
    text = "[-0-9a-fA-F.,:+%TZ]+" if value == "#" else _query_text(value)
    return f"={text or '?'}(?:[&#]|$)"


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
            site = found[1].lower()
        elif site and (found := _RULE.fullmatch(line)) and "***" not in found[3]:
            yield Rule(site, found[1], f"{found[2]} " if found[2] else "", found[3], found[4] or "")
        else:
            raise SettingError(
                f"{path}, line {number}, must be `site HOST` or, below one, `park /PATTERN` or "
                "`keep /PATTERN`"
            )
