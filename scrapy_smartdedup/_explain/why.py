"""Why one URL was or was not fetched, from a log or from a job's state."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from w3lib.url import safe_url_string

from .._content.evidence import Evidence
from .._content.links import Link
from .._content.rules import read_rules
from .._decision import DROP, PARK, Decision
from .._patterns.filter import PatternFilter
from .._settings.config import Config
from .._stores.base import HELD, PARKED, Store
from .._stores.labels import Label, Lane
from .._traps.lists import Lists
from .._traps.spelling import trap_in
from .._urls.cache import CachedParser
from .._urls.canonical import Url, UrlParser
from .._urls.display import shown
from .._urls.keys import key_of
from .advice import allow_line, meaning, remedy
from .log import Entry

_SCRAPYS = "Scrapy itself dropped the link (allowed_domains, DEPTH_LIMIT)"
_FAILURES = {
    "http_error": ("the site answered {figure}", "no setting of ours helps: see RETRY_TIMES"),
    "failed": ("its download failed ({pattern})", "no setting of ours helps: see RETRY_TIMES"),
    "ignored": (
        "we let it through, but another middleware refused it",
        "see ROBOTSTXT_OBEY, and the project's own middlewares",
    ),
}


class Answer(NamedTuple):
    url: str
    canonical: str
    status: str  # fetched, failed, duplicate, queued, parked, skipped or never_linked
    reason: str
    rule: str | None = None
    pattern: str | None = None
    referer: str | None = None
    first_spelling: str | None = None
    remedy: str | None = None


def _as_requested(raw: str) -> str:
    """An address as a person types it, spelled as Scrapy would ask for it."""
    with suppress(ValueError):
        raw = safe_url_string(raw)
    return raw + "/" if re.fullmatch(r"[^/]*//[^/?#]*", raw) else raw


def clue_to(raw: str, config: Config) -> str:
    """Text that any spelling of the URL has, short of needless escapes."""
    url = UrlParser(config.aliases()).parse(shown(raw))
    words = re.findall(r"[A-Za-z0-9]+", re.sub("%..", " ", url.target.partition("#")[0]))
    return max(reversed(words), key=len, default="")


def _refused(raw: str, url: Url, why: Decision, referer: str | None = None) -> Answer:
    status = "parked" if why.action == PARK else "skipped"
    advice = remedy(why.rule, url.netloc, why.pattern, raw)
    words = meaning(why.rule, why.figure)
    return Answer(raw, shown(url.text), status, words, why.rule, why.pattern, referer, None, advice)


def _never_linked(raw: str, url: Url, config: Config, words: str) -> Answer:
    if why := Lists(config).denial(raw, url) or trap_in(url, config.trap_limits):
        answer = _refused(raw, url, why)
        return answer._replace(reason=f"{answer.reason}, so it is skipped wherever it is linked")
    advice = "ask about the page that should link to it, or add it to start_urls"
    return Answer(raw, shown(url.text), "never_linked", words, remedy=advice)


def from_log(raw: str, entries: Iterable[Entry], config: Config) -> Answer:
    parse = UrlParser(config.aliases()).parse
    raw = shown(_as_requested(raw))
    url = parse(raw)
    kept: Entry | None = None
    refused: Entry | None = None
    for entry in entries:
        if parse(entry["url"]).text != url.text:
            continue
        if entry["action"] == "keep":
            if kept is None or entry["url"] == raw:
                kept = entry
            refused = None
        elif entry["action"] == "release":
            refused = None
        elif entry["rule"] != "duplicate" or entry.get("dry_run"):
            refused = entry
    if refused and (not kept or refused["rule"] in ("repeat", "wall")):
        why = Decision(*(refused[field] for field in Decision._fields))
        answer = _refused(raw, url, why, refused["referer"])
        is_rehearsed = refused.get("dry_run")
        return answer._replace(reason=f"in a dry run: {answer.reason}") if is_rehearsed else answer
    if kept is None:
        words = f"no page of the log linked to it, or it was still queued at the end, or {_SCRAPYS}"
        return _never_linked(raw, url, config, words)
    if kept["url"].partition("#")[0] != raw.partition("#")[0]:
        return Answer(
            *(raw, url.text, "duplicate", meaning("duplicate"), "duplicate", None, kept["referer"]),
            *(kept["url"], allow_line(url.netloc, None, raw)),
        )
    if failure := _FAILURES.get(kept["rule"]):
        reason, rule = failure[0].format_map(kept), kept["rule"]
        return Answer(
            raw, url.text, "failed", reason, rule, None, kept["referer"], None, failure[1]
        )
    reason = "it answered with a redirect" if kept["rule"] == "redirect" else "it was downloaded"
    return Answer(raw, url.text, "fetched", reason, kept["rule"], kept["pattern"], kept["referer"])


def from_store(raw: str, store: Store, config: Config) -> Answer:
    parser = CachedParser(config.aliases())
    url, raw = parser.parse(raw), shown(_as_requested(raw))
    key = key_of(url.text)
    for name in store.frontier.lanes():
        lane = Lane.parse(name)
        if lane.host not in (url.host, url.netloc):
            continue
        for entry in store.frontier.scan(name):
            if entry.key == key or parser.parse(Label.parse(entry.label).url).text == url.text:
                return _waiting(raw, url, lane, Label.parse(entry.label), store, config)
    if key in store.seen:
        if url.text == raw:
            return Answer(raw, raw, "fetched", "it was requested; a log tells how that ended")
        advice = allow_line(url.netloc, None, raw)
        words = "it or another spelling of it was fetched"
        return Answer(raw, shown(url.text), "duplicate", words, "duplicate", remedy=advice)
    if config.uses_patterns and url.host:
        why = PatternFilter(config, store.journal).judge(url)
        if why.action == DROP:
            return _refused(raw, url, why)
    words = (
        f"no page linked to it, or a chain or a deny rule cut it off (a log tells), or {_SCRAPYS}"
    )
    return _never_linked(raw, url, config, words)


def _waiting(raw: str, url: Url, lane: Lane, label: Label, store: Store, config: Config) -> Answer:
    referer = label.parent and shown(label.parent)
    if lane.kind == HELD:
        quota = Decision(DROP, "quota", lane.host)
        return _refused(raw, url, quota, referer)
    if lane.kind != PARKED:
        return Answer(raw, shown(url.text), "queued", "it waits for its turn", referer=referer)
    parser = CachedParser(config.aliases())
    link = Link(url, parser.parse(label.parent) if label.parent else None, label.callback)
    evidence = Evidence(parser, store.journal, read_rules(config.rules) if config.rules else ())
    why = Decision(PARK, "wall") if label.wall else evidence.objection(link)
    # With no objection left, it was either deferred or parked by rules that are not given here.
    return _refused(raw, url, why or Decision(PARK, "deferred" if lane.flag else "rules"), referer)
