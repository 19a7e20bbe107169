"""Turn the short URL patterns of rule files and of the summary into regular expressions.

`#` is a number, an id or a date; `*` is any text within a segment or a value; `**` is any path;
`&**` allows further parameters, and `?**` any. The summary of a calendar also writes `{date}`.
"""

import re
from unicodedata import normalize

from .dates import DATE
from .escapes import spell_name, spell_path

_STAR = r"(?:\*|%2A)"  # one that stands in the URL itself
_WILDCARDS = {
    "#": "(?:[0-9a-f]{7,64}|[0-9]+)",
    "*": "[^/?#]*",
    "**": "[^?#]*",
    "/**/": "/(?:[^?#]*/)?",
    DATE: "[^?#]+",
    "%2A": _STAR,
}
_WILDCARD = re.compile(rf"(/\*\*/|\*\*|\*|#|%2A|{re.escape(DATE)})")
_QUERY_WILDCARDS = {"#": _WILDCARDS["#"], "*": "[^&#]*", DATE: "[^&#]+", "%2A": _STAR}
_QUERY_WILDCARD = re.compile(f"({'|'.join(map(re.escape, _QUERY_WILDCARDS))})")
_NAME_END = "(?:[=&#]|$)"


def pattern_regex(site: str, pattern: str, *, is_narrow: bool = False) -> str:
    """Return the regex for URLs of that pattern. `site` is itself a regex, for the host and port.

    A narrow `/a/**` leaves out `/a/` itself, and a narrow `/**/a` or `/a?**` leaves out `/a`.
    """
    path, _, query = normalize("NFC", pattern).partition("?")
    pieces = (_WILDCARDS.get(one) or re.escape(spell_path(one)) for one in _WILDCARD.split(path))
    start = f"^https?://{site}{''.join(pieces)}"
    if is_narrow:
        start = _narrowed(start, path)
    if not query:
        return start + "(?:#|$)"
    if query == "**":
        return start + (r"\?[^#]" if is_narrow else "(?:[?#]|$)")
    pairs = [part.partition("=")[::2] for part in query.split("&") if part != "**"]
    present = "".join(f"(?=(?:[^#]*&)?{_query_text(n)}{_value(v)})" for n, v in pairs)
    names = "|".join(_query_text(name) for name, _ in pairs)
    no_other = f"(?!(?:[^#]*&)?(?!(?:{names}){_NAME_END})[^&#])"
    return f"{start}\\?{present}{'' if query.endswith('&**') else no_other}"


def _narrowed(regex: str, path: str) -> str:
    if re.search(r"./\*+$", path):
        return regex.removesuffix("*") + "+"
    if path.startswith("/**/") and ":" not in path:
        return regex.replace(_WILDCARDS["/**/"], "/[^?#]*/", 1)
    return regex


def _query_text(text: str) -> str:
    return "".join(
        _QUERY_WILDCARDS.get(piece) or "".join(map(_either_spelling, spell_name(piece)))
        for piece in _QUERY_WILDCARD.split(text)
    )


def _either_spelling(character: str) -> str:
    """Match both spellings. Links spell a query's punctuation either way."""
    if character == "+":
        return r"(?:\+|%20)"
    if character in "/:@!$'(),?=":
        return f"(?:{re.escape(character)}|%{ord(character):02X})"
    return re.escape(character)


def _value(value: str) -> str:
    if value == "*":
        return _NAME_END
    text = "[-0-9a-fA-F.,:+%TZ]+" if value == "#" else _query_text(value)
    return f"={text or '?'}(?:[&#]|$)"
