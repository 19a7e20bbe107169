"""Why one URL was or was not fetched, from a log or from a job's state."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .._content.evidence import Evidence
from .._content.links import Link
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


class Answer(NamedTuple):
    url: str
    canonical: str
    status: str  # fetched, duplicate, queued, parked, skipped or never_linked
    reason: str
    rule: str | None = None
    pattern: str | None = None
    referer: str | None = None
    first_spelling: str | None = None
    remedy: str | None = None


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
    raw = shown(raw)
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
        words = "no page of the log linked to it, unless it was still queued when the crawl stopped"
        return _never_linked(raw, url, config, words)
    if kept["url"].partition("#")[0] != raw.partition("#")[0]:
        return Answer(
            *(raw, url.text, "duplicate", meaning("duplicate"), "duplicate", None, kept["referer"]),
            *(kept["url"], allow_line(url.netloc, None, raw)),
        )
    endings = {
        "redirect": "it answered with a redirect",
        "failed": "its download failed",
        "ignored": "we let it through, but another middleware (robots.txt, say) refused it",
    }
    reason = endings.get(kept["rule"], "it was downloaded")
    return Answer(raw, url.text, "fetched", reason, kept["rule"], kept["pattern"], kept["referer"])


def from_store(raw: str, store: Store, config: Config) -> Answer:
    parser = CachedParser(config.aliases())
    url, raw = parser.parse(raw), shown(raw)
    key = key_of(url.text)
    for name in store.frontier.lanes():
        lane = Lane.parse(name)
        if lane.host not in (url.host, url.netloc):
            continue
        for entry in store.frontier.scan(name):
            if entry.key == key or parser.parse(Label.parse(entry.label).url).text == url.text:
                return _waiting(raw, url, lane, Label.parse(entry.label), store, parser)
    if key in store.seen:
        if url.text == raw:
            return Answer(raw, raw, "fetched", "it was seen, and is no longer in the queue")
        advice = allow_line(url.netloc, None, raw)
        words = "it or another spelling of it was fetched"
        return Answer(raw, shown(url.text), "duplicate", words, "duplicate", remedy=advice)
    if config.uses_patterns and url.host:
        why = PatternFilter(config, store.journal).judge(url)
        if why.action == DROP:
            return _refused(raw, url, why)
    words = "it was never queued: no page linked to it, or a chain was cut before it (a log tells)"
    return _never_linked(raw, url, config, words)


def _waiting(
    raw: str, url: Url, lane: Lane, label: Label, store: Store, parser: CachedParser
) -> Answer:
    referer = label.parent and shown(label.parent)
    if lane.kind == HELD:
        quota = Decision(DROP, "quota", lane.host)
        return _refused(raw, url, quota, referer)
    if lane.kind != PARKED:
        return Answer(raw, shown(url.text), "queued", "it waits for its turn", referer=referer)
    link = Link(url, parser.parse(label.parent) if label.parent else None, label.callback)
    why = Decision(PARK, "wall") if label.wall else Evidence(parser, store.journal).objection(link)
    return _refused(raw, url, why or Decision(PARK, "deferred"), referer)
