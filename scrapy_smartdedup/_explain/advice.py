"""What each rule means in plain words, and the setting that lets a URL past it."""

from __future__ import annotations

import re

from .._content.rules import Rule

MEANINGS = {
    "duplicate": "another spelling of it had been seen",
    "barren": "pages of its kind kept saying nothing new",
    "deferred": "views of its kind wait until the plain pages are done",
    "rules": "a line of SMART_DEDUP_RULES matches it",
    "mirror": "the same page was fetched from a mirror",
    "default_document": "the same page was fetched with or without its default document",
    "wall": "it gave only a login, challenge or 503 page",
    "repeat": "its content repeats an earlier page",
    "pattern": "a URL of the same route and parameters was kept",
    "static": "it is a picture, a font or a style sheet",
    "offsite": "its host is not allowed",
    "deny": "the deny list matches it",
    "quota": "its site was over quota",
    "period_quota": "its site was over its quota for the period",
    "given_up": "its site kept refusing requests",
    "redirect_loop": "it redirects in a loop",
    "url_length": "a trap: the URL is too long",
    "depth": "a trap: the path is too deep",
    "repeated_segments": "a trap: its path repeats itself",
    "repeated_parameters": "a trap: a parameter is repeated again and again",
    "nested_url": "a trap: the URL is nested in itself",
    "calendar": "a trap: it lies beyond many empty steps of a calendar",
    "growth": "a trap: it lies beyond many empty steps of a growing URL",
    "subdomains": "a trap: its domain has too many hosts",
    "invalid": "it is no URL",
}
_FIGURES = {
    "barren": "{} dry pages in a row",
    "deferred": "{} dry pages",
    "calendar": "{} empty steps",
    "growth": "{} empty steps",
    "quota": "a quota of {}",
    "period_quota": "a quota of {}",
    "url_length": "{} characters",
    "depth": "{} segments",
    "subdomains": "over {}",
}
_NOT_BY_ALLOW = {
    "deny": "take the pattern out of SMART_DEDUP_DENY or SMART_DEDUP_DENY_FILE, or use "
    "`smartdedup deny --remove`",
    "quota": "raise SMART_DEDUP_SITE_QUOTA",
    "period_quota": "raise SMART_DEDUP_PERIOD_QUOTA, or run again in the next period",
    "subdomains": "raise `subdomains` in SMART_DEDUP_TRAP_LIMITS",
    "given_up": "lower SMART_DEDUP_RATE, or raise SMART_DEDUP_BAN_LIMIT",
    "redirect_loop": "no setting helps: the site never gives the page",
    "wall": "no setting helps: log in, or crawl more slowly with SMART_DEDUP_RATE",
}
_MARK = re.compile(r"\{\w+\}")


def meaning(rule: str, figure: int | None = None) -> str:
    words = MEANINGS.get(rule, rule)
    return words if figure is None else f"{words} ({_FIGURES.get(rule, '{} times').format(figure)})"


def _regex_for(site: str, pattern: str | None, example: str) -> str:
    trait = re.sub(r"^(\[\S+\]|[A-Z]+) | \(.*\)$", "", pattern or "").replace("{date}", "**")
    if trait.startswith("/") and len(trait) < 500 and trait.count("*") < 40:
        regex = Rule(site, "keep", "", _MARK.sub("*", trait)).regex()
        if re.search(regex, example):
            return regex
    return f"^{re.escape(example.partition('#')[0])}(?:#|$)"


def allow_line(site: str, pattern: str | None, example: str) -> str:
    """A line for `settings.py` that lets the pattern through, or else the example alone."""
    return f"SMART_DEDUP_ALLOW = [{_regex_for(site, pattern, example)!r}]"


def remedy(rule: str, site: str, pattern: str | None, example: str) -> str:
    return _NOT_BY_ALLOW.get(rule) or allow_line(site, pattern, example)
