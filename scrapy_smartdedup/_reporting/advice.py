"""Say what each rule means in plain words, and what to type to get past it."""

import json
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .._rules import rule_named
from .._stores.base import Store
from .._urls.canonical import UrlParser
from .._urls.matchers import typed_pattern, url_matcher
from .._urls.shapes import is_vague, pattern_of, widened

_OF_NO_RULE = {
    "duplicate": "another spelling of it had been seen",
    "invalid": "it is no URL",
    "ignored": "another middleware refused it, as for robots.txt",
}
NOT_BY_ALLOW = {
    "deny": "take the pattern out of SMART_DEDUP_DENY or SMART_DEDUP_DENY_FILE, or use "
    "`smartdedup deny --remove`",
    "quota": "raise SMART_DEDUP_SITE_QUOTA",
    "period_quota": "raise SMART_DEDUP_PERIOD_QUOTA, or run again in the next period",
    "subdomains": "raise `subdomains` in SMART_DEDUP_TRAP_LIMITS",
    "given_up": "lower SMART_DEDUP_RATE, or raise SMART_DEDUP_BAN_LIMIT",
    "unchanged": "set SMART_DEDUP_FULL_ROUND for one run, or SMART_DEDUP_REVISIT_AFTER for all",
    "redirect_loop": "no setting helps: the site never gives the page",
    "wall": "log in, or crawl more slowly with SMART_DEDUP_RATE",
}
_AROUND_PATH = re.compile(r"^(\[\S+\]|[A-Z]+) | \(.*\)$")  # a callback or method; a remark
_CALLBACK = re.compile(r"\[(?:rule(\d+)|(\S+))\] (.*)", re.DOTALL)
_MARK = re.compile(r"\{\w+\}")
_LONGEST = 300  # characters of a pattern that is worth typing
_MOST_WILDCARDS = 20  # more could make it slow to match


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def meaning(rule: str, figure: int | None = None) -> str:
    words = rule_named(rule).meanings.get(rule) or _OF_NO_RULE.get(rule, rule)
    return words.partition(" (")[0] if figure is None else words.replace("{}", str(figure))


def described(pattern: str) -> str:
    """Return the pattern, with its callback in words.

    >>> described("[rule1] /item/#")
    "/item/# (links of the spider's rules[1])"
    """
    if not (found := _CALLBACK.fullmatch(pattern)):
        return pattern
    whose = f"of the spider's rules[{found[1]}]" if found[1] else f"for {found[2]}()"
    return f"{found[3]} (links {whose})"


def allow_entry(pattern: str | None, example: str) -> str:
    """Return an entry for the allow list that covers the example and, if it can, its kind."""
    url = UrlParser().parse(example)
    if url.host:
        own = pattern_of(url)
        given = _MARK.sub("*", _AROUND_PATH.sub("", pattern or "").replace("{date}", "**"))
        wider = [given, widened(given, own)] if given.startswith("/") else []
        for short in (*wider, own) if pattern else (url.target,):
            is_fit = len(short) < _LONGEST and short.count("*") < _MOST_WILDCARDS
            if is_fit and not is_vague(short):
                entry = typed_pattern(url.netloc, short)
                with suppress(re.error, ValueError):
                    if url_matcher(entry, is_generous=True).search(example):
                        return entry
    return f"^{re.escape(example.partition('#')[0])}(?:#|$)"


def allow_setting(entries: Iterable[str]) -> str:
    """Return a line for `settings.py`."""
    return f"SMART_DEDUP_ALLOW = {json.dumps([*entries])}"


def allow_option(entries: Iterable[str]) -> str:
    """Return words for `scrapy crawl`. They replace the project's list, so give its entries too."""
    return "-s " + shlex.quote(f"SMART_DEDUP_ALLOW={json.dumps([*entries])}")


def command(name: str, store: Store) -> str:
    """Return a `smartdedup` command on that job, which a shell takes as it stands."""
    where = [str(Path(store.name).absolute())]
    if store.is_shared:
        where = [store.name.removeprefix("Redis at "), f"--job={store.job}"]
    return shlex.join(["smartdedup", name, *where])
