"""The kinds of URL that one URL belongs to.

A trait is written as a pattern that a person can read: `#` is a number, an id or a date, `*` is
any text within one segment or value, `**` is any path, and `&**` allows any further parameters.
"""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote_plus

from .._urls.canonical import Pairs, Url
from .._urls.dates import DATE, MONTH_NAME, dates_in, undated
from .._urls.masks import NUMBER, masked

MAX_PARAMETERS = 12  # that give traits; a URL with more is judged by these
_HASH = re.compile(r"(?<![0-9A-Za-z])([0-9a-f]{7})[0-9a-f]{0,57}(?![0-9A-Za-z])")
_MONTH = re.compile(rf"(?<![a-z]){MONTH_NAME}(?=[-/._]#)|(?<=#[-/._]){MONTH_NAME}(?![a-z-])", re.I)
_HAS_WORD = re.compile(r"[^\W\d_]{2}").search
_NUMERIC = re.compile(r"(?:[-#.,:+TZ]|%2B)*").fullmatch
_NAME_BREAK = re.compile(r"[/:?&=]")


class Shape(NamedTuple):
    tiers: tuple[tuple[str, ...], ...]  # traits, the most specific first
    own: tuple[str, ...]  # those that say "more pages just like this one"
    section: str  # the widest one that is still tied to a path
    family: str  # the URL without its numbers: a walk stays within it
    walk: str  # the name of the record of such walks
    names: frozenset[str]
    ids: frozenset[str]  # numbers that are no dates
    date: tuple[str, ...]  # the dates in it, as written
    short: str  # the URL with its hashes cut to seven digits, if it has any

    @property
    def traits(self) -> list[str]:
        return [trait for tier in self.tiers for trait in tier]


def _query(pairs: Pairs, keep: str = "") -> str:
    parts = {f"{name}={value if name == keep else '*'}" for name, value in pairs}
    return "?" + "&".join(sorted(parts)) if parts else ""


def shape_of(url: Url) -> Shape:
    segments = [masked(segment) for segment in (url.path + url.route).split("/")[1:33]] or [""]
    pairs = [(masked(name), masked(value)) for name, value in url.pairs[:MAX_PARAMETERS]]
    pairs = [(name, "#" if value and _NUMERIC(value) else value) for name, value in pairs]
    worded = sorted({(name, value) for name, value in pairs if value != "#"})
    path, keys = "/" + "/".join(segments), _query(pairs)
    slash = "/" if len(segments) > 1 and not segments[-1] else ""
    *folders, leaf = segments[:-1] if slash else segments

    plain = undated(url.target[:2000])
    any_month = _MONTH.sub("*", path) if DATE in plain else path
    family = any_month + "".join(f"&{name}={value}" for name, value in worded if value)
    exact = path + ("?" + "&".join(sorted(set(map("=".join, pairs)))) if pairs else "")
    folder = "".join(f"/{name}" for name in folders) + f"/*{slash}{keys}"
    spaces = [f"/**/{name.partition(':')[0]}:**{keys}" for name in segments if ":" in name[1:]]
    prefixes = ["/" + "/".join(folders[:n]) + f"/**{keys}" for n in range(len(folders), 0, -1)]
    is_slug = "#" in path or "-" in leaf or "_" in leaf or len(folders) > 2
    in_space = any(":" in name for name in folders)
    is_numbered = "#" in exact
    tiers = [
        [exact] if is_numbered else [],
        [any_month + keys] if any_month != path else [],
        [f"/**{_query(pairs, name)}" for name, _ in worded] if len(pairs) > 1 else [],
        [path + keys] if pairs else [],
        # Side by side, or a name that is good in two views would open all the others.
        [f"/**/{leaf}{slash}{keys}"] * bool(folders and "#" not in leaf)
        + [folder] * (in_space or not spaces),
        spaces[:1],
        [folder],
        *([prefix] for prefix in prefixes[-4:]),
        [f"/**?{name}={value}&**" for name, value in worded],
        sorted({f"/**?{name}=*&**" for name, _ in pairs}),
    ]
    own = [exact] if is_numbered else []
    if not is_numbered or "#" not in path:
        own.append(path + keys if pairs else spaces[0] if spaces and not in_space else folder)

    head, _, query = plain.partition("?")
    values = [head, *(part.partition("=")[2] for part in query.split("&"))]
    words = _NAME_BREAK.split(unquote_plus("/".join(values).replace(DATE, "/")).lower())
    numbers = [number for word in words for number in re.findall(NUMBER, word)]
    return Shape(
        _distinct(tiers),
        tuple(dict.fromkeys(own)),
        path + keys if pairs and not is_slug else prefixes[-1] if prefixes else folder,
        family,
        f"walk {family + keys if DATE in plain else exact}",
        frozenset(word.replace(" ", "_") for word in words if _HAS_WORD(re.sub(NUMBER, "", word)))
        # A hash names one thing all over a site, in its short spelling and its long one.
        | {number[:7] for number in numbers if not number.isdigit()},
        frozenset(number for number in numbers if number.isdigit()),
        dates_in(url.target[:2000]) if DATE in plain else (),
        _HASH.sub(r"\1", url.target) if any(not n.isdigit() for n in numbers) else "",
    )


def _distinct(tiers: list[list[str]]) -> tuple[tuple[str, ...], ...]:
    seen: set[str] = set()
    kept = []
    for tier in tiers:
        if fresh := tuple(dict.fromkeys(trait for trait in tier if trait not in seen)):
            kept.append(fresh)
            seen.update(fresh)
    return tuple(kept)
