"""Choose, from a log or a job, the patterns that the next crawl can park without learning them."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice, zip_longest
from typing import NamedTuple

from .._learner.learner import Learner
from .._learner.rule_files import Rule
from .._settings.config import Config
from .._stores.base import PARKED, Store
from .._stores.labels import Label, Lane
from .._urls.canonical import CachedParser, Url
from .._urls.display import printable, without_tokens
from .._urls.shapes import pattern_of, widened
from .log import Entry
from .new_pages import EVERYTHING, TABLE, NewPages, Shape, shape_of
from .outcome import Outcome

_PATTERN = re.compile(r"(\[\S+\] )?(/\S*)")
_EXPORTED = ("barren", "deferred", "rules")
_NUMBER_LIKE = re.compile("[-#a-fA-F.,:+%TZ]+")  # what a lone `#` also matches in a value
_LEAST = 4  # parked URLs, below which a rule saves less than its audit costs
_EXCEPTIONS = 3  # new pages under one rule, as the first page of a form is new for its own words
_READ = 5000  # URLs of one kind, which are enough to show its shapes


class _Worthwhile(NamedTuple):
    targets: list[str]
    patterns: list[str]


def _may_equal(one: str, other: str) -> bool:
    are_numbers = "#" in (one, other) and all(map(_NUMBER_LIKE.fullmatch, (one, other)))
    return one == other or "*" in one + other or ("#" in one and "#" in other) or are_numbers


def _pairs(query: str) -> dict[str, str]:
    return dict(part.partition("=")[::2] for part in query.split("&") if part)


def may_overlap(pattern: str, other: str) -> bool:
    """Return False only if no URL has both patterns."""
    if EVERYTHING in (pattern, other):
        return True
    (path, _, query), (other_path, _, other_query) = pattern.partition("?"), other.partition("?")
    for ours, theirs in zip_longest(path.split("/"), other_path.split("/")):
        if "**" in (ours, theirs):
            break
        if ours is None or theirs is None or not _may_equal(ours, theirs):
            return False
    mine, yours = _pairs(query), _pairs(other_query)
    return all(
        _may_equal(value, second[name]) if name in second else name == "**" or "**" in second
        for first, second in ((mine, yours), (yours, mine))
        for name, value in first.items()
    )


def _rule_for(
    site: str, callback: str, pattern: str, urls: list[Url], worthwhile: _Worthwhile
) -> list[Rule]:
    """Return the rule and its exceptions, or nothing if it could cost a real page."""
    # A rule on a bare wildcard would park whatever the site adds there.
    if (
        not pattern.strip("/*#?")
        or pattern != printable(pattern)
        or not _PATTERN.fullmatch(pattern)
    ):
        return []
    rule = Rule(site, "park", callback, pattern)
    covers = re.compile(rule.regex()).search
    size = sum(bool(covers(url.text)) for url in urls)
    if size < _LEAST or any(may_overlap(pattern, other) for other in worthwhile.patterns):
        return []
    new = [target for target in worthwhile.targets if covers(f"http://{site}{target}")]
    if len(new) > _EXCEPTIONS or (new and "?" not in pattern):
        return []
    if any(without_tokens(one) != one for one in (pattern, *new)):  # the file is passed on
        return []
    kept = (Rule(site, "keep", "", target.replace("*", "%2A"), "was new") for target in new)
    return [rule._replace(remark=f"{size} parked"), *kept]


def _rules(parked: dict[tuple[str, str], list[Url]], entries: Iterable[str]) -> Iterator[Rule]:
    """Yield a kind's own pattern if that is safe, or else one for each shape of its URLs."""
    by_site: defaultdict[str, _Worthwhile] = defaultdict(lambda: _Worthwhile([], []))
    for verb, site, text in (entry.split(" ", 2) for entry in sorted(entries)):
        (by_site[site].targets if verb == "url" else by_site[site].patterns).append(text)
    written: defaultdict[tuple[str, str], list[re.Pattern[str]]] = defaultdict(list)
    for site, kind in sorted(parked, key=lambda one: -len(parked[one])):
        urls = parked[site, kind]
        if site not in by_site or not (found := _PATTERN.fullmatch(kind)):
            continue
        callback = found[1] or ""
        earlier = written[site, callback]
        shapes: defaultdict[Shape, list[Url]] = defaultdict(list)
        for url in urls:
            shapes[shape_of(url)].append(url)
        narrow = [(reduce(widened, map(pattern_of, some)), some) for some in shapes.values()]
        for pattern, some in [(found[2], urls), *narrow]:
            left = [url for url in some if not any(one.search(url.text) for one in earlier)]
            if rules := _rule_for(site, callback, pattern, left, by_site[site]):
                earlier.append(re.compile(rules[0].regex()))
                yield from rules


def from_store(store: Store, config: Config) -> Iterator[Rule]:
    parse = CachedParser(config.aliases()).parse
    learner = Learner(parse, store.journal)
    parked: defaultdict[tuple[str, str], list[Url]] = defaultdict(list)
    for name in store.frontier.lanes(PARKED):
        site, kind = (lane := Lane.parse(name)).host, lane.slot
        if kind and (why := learner.describe(site, kind).decision).rule == "barren" and why.pattern:
            entries = islice(store.frontier.scan(name), _READ)
            parked[site, why.pattern] += [parse(Label.parse(one.label).url) for one in entries]
    return _rules(parked, store.control.top(TABLE, sys.maxsize))


def from_log(entries: Iterable[Entry], runs: Iterable[Outcome], config: Config) -> Iterator[Rule]:
    parse = CachedParser(config.aliases()).parse
    new_pages, patterns, fetched = NewPages(parse), {}, set()
    for entry in entries:
        url, rule = entry["url"], entry["rule"]
        if entry["action"] == "keep" or entry.get("dry_run"):
            new_pages.fetched(url, "fruitful" if entry.get("news") else rule, entry["referer"])
        if entry["action"] == "keep":
            fetched.add(url)
        elif entry["action"] == "park" and rule in _EXPORTED and entry["pattern"]:
            patterns[url] = entry["pattern"]
    parked: defaultdict[tuple[str, str], list[Url]] = defaultdict(list)
    for url, pattern in patterns.items():
        if url not in fetched and len(urls := parked[parse(url).netloc, pattern]) < _READ:
            urls.append(parse(url))
    return _rules(parked, new_pages.entries.union(*(run.new_by_items for run in runs)))


def with_earlier(found: Iterable[Rule], earlier: Iterable[Rule]) -> list[Rule]:
    """Add the earlier rules.

    A crawl learns little about what its rules have parked, so those rules are kept.
    """
    rules = {rule.identity: rule for rule in (*earlier, *found)}
    return sorted(rules.values(), key=lambda rule: rule.site)


def link_extractor(rules: list[Rule]) -> Iterator[str]:
    """Return Python source.

    A `LinkExtractor` has no exceptions to `deny`, so each regex holds its own.
    """
    yield from ("LinkExtractor(", "    deny=[")
    for rule in (rule for rule in rules if rule.verb == "park"):
        kept = (one for one in rules if one.verb == "keep" and one.site == rule.site)
        near = (one for one in kept if may_overlap(rule.pattern, _masked(one.pattern)))
        regex = "".join(f"(?!{one.regex()})" for one in near) + rule.regex()
        yield f"        {regex!r},  # {rule.callback}{rule.pattern}"
    yield from ("    ],", ")")


def _masked(pattern: str) -> str:
    """Put wildcards for a pattern's numbers, as a parked kind has them."""
    return re.sub(r"(?<=[/=])[^/?&=]*\d[^/?&=]*", "*", pattern)
