"""Say why one URL was or was not fetched, from a log or from a job's state."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from w3lib.url import safe_url_string

from .._learner.learner import Learner
from .._learner.rule_files import read_rules
from .._policy.candidate import Candidate
from .._policy.context import Context
from .._policy.decision import DROP, PARK, Decision
from .._policy.lists import Lists
from .._policy.policy import Policy
from .._rules import RULES, rule_named
from .._settings.config import Config
from .._stores.base import FAILED, HELD, PARKED, UNCHANGED, Store
from .._stores.description import description_of
from .._stores.labels import Label, Lane
from .._stores.memory import MemoryStore
from .._urls.canonical import CachedParser, Url, UrlParser
from .._urls.display import shown
from .._urls.keys import key_of
from .advice import NOT_BY_ALLOW, allow_entry, allow_option, allow_setting, command, meaning
from .digest import NOT_THERE
from .log import Entry
from .outcome import Outcome

_SCRAPYS = "Scrapy itself dropped the link (allowed_domains, DEPTH_LIMIT)"
_NOT_STORED = "a stored job does not hold this request, so the change takes effect in a new crawl"
_AGAIN = "if the fault has passed, crawl again; in a job, run `smartdedup retry` first"
_NO_SUCH_PAGE = "no setting helps: the site says that it has no such page"
_FETCHES = {
    "redirect": "it answered with a redirect",
    "fruitful": "it was fetched, and was new",
    "dry": "it was fetched, and its text had nothing new",
    "slight": "it was fetched, and its text had only a few new words",
}
_FAILURES = {
    "http_error": ("the site answered {figure}", _AGAIN),
    "failed": ("its download failed ({pattern})", _AGAIN),
    "ignored": (
        "we let it through, but another middleware refused it",
        "see ROBOTSTXT_OBEY, and the project's own middlewares",
    ),
}


class Answer(NamedTuple):
    url: str
    canonical: str
    status: str  # fetched, failed, duplicate, queued, parked, skipped, never_linked or unknown
    reason: str
    rule: str | None = None
    pattern: str | None = None
    referer: str | None = None
    first_spelling: str | None = None
    remedy: str | None = None  # words, or a line for `settings.py`
    option: str | None = None  # that line as an option of `scrapy crawl`
    note: str | None = None


def _allowing(answer: Answer, pattern: str | None, config: Config) -> Answer:
    entries = [*(one.pattern for one in config.allow), allow_entry(pattern, answer.url)]
    note = None if answer.status == "parked" else _NOT_STORED
    return answer._replace(remedy=allow_setting(entries), option=allow_option(entries), note=note)


def in_doubt(answer: Answer, outcome: Outcome | None, *, is_torn: bool) -> Answer:
    """Qualify an answer. That a log has no line on a URL says little, unless the log is whole."""
    if not (is_torn or (outcome and not outcome.ending)):
        return answer
    gap = "some of its lines are damaged" if is_torn else "the crawl is running, or was killed"
    if answer.status != "never_linked":
        return answer._replace(note=f"the log may lack a later decision, as {gap}")
    reason = f"the log has no line on it, but {gap}"
    note = "if the crawl has a job folder or a Redis URL, ask that in place of the log"
    return answer._replace(status="unknown", reason=reason, remedy=None, note=note)


def _as_requested(raw: str) -> str:
    """Return an address as a person types it, spelled as Scrapy would ask for it."""
    with suppress(ValueError):
        raw = safe_url_string(raw)
    return raw + "/" if re.fullmatch(r"[^/]*//[^/?#]*", raw) else raw


def clue_to(raw: str, config: Config) -> str:
    """Return text that any spelling of the URL has, short of needless escapes."""
    url = UrlParser(config.aliases()).parse(shown(raw))
    words = re.findall(r"[A-Za-z0-9]+", re.sub("%..", " ", url.target.partition("#")[0]))
    return max(reversed(words), key=len, default="")


def _refused(
    raw: str, url: Url, why: Decision, config: Config, referer: str | None = None
) -> Answer:
    status = "parked" if why.action == PARK else "skipped"
    advice = NOT_BY_ALLOW.get(why.rule)
    words = "a trap: " * rule_named(why.rule).is_trap + meaning(why.rule, why.figure)
    answer = Answer(raw, shown(url.text), status, words, why.rule, why.pattern, referer)
    return answer._replace(remedy=advice) if advice else _allowing(answer, why.pattern, config)


def _never_linked(
    raw: str, url: Url, config: Config, words: str, store: Store | None = None
) -> Answer:
    lists = Lists(config)
    parse = UrlParser(config.aliases()).parse
    policy = Policy(
        RULES, Context(config, store or MemoryStore(description_of(config)), parse, lists)
    )
    why = policy.admission().decide(
        Candidate(raw, url, is_allowed=lists.allows(raw)), lambda _: True
    )
    if why.action == DROP:
        answer = _refused(raw, url, why, config)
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
    if refused and (not kept or refused["rule"] in ("repeat", "wall", "unchanged")):
        why = Decision(*(refused[field] for field in Decision._fields))
        answer = _refused(raw, url, why, config, refused["referer"])
        is_dry_run = refused.get("dry_run")
        return answer._replace(reason=f"in a dry run: {answer.reason}") if is_dry_run else answer
    if kept is None:
        words = f"no page of the log linked to it, or it was still queued at the end, or {_SCRAPYS}"
        return _never_linked(raw, url, config, words)
    if kept["url"].partition("#")[0] != raw.partition("#")[0]:
        answer = Answer(raw, url.text, "duplicate", meaning("duplicate"), "duplicate")
        answer = answer._replace(referer=kept["referer"], first_spelling=kept["url"])
        return _allowing(answer, None, config)
    if (rule := kept["rule"]) in _FAILURES:
        words, advice = _FAILURES[rule]
        reason = words.format_map(kept)
        advice = _NO_SUCH_PAGE if kept["figure"] in NOT_THERE else advice
        return Answer(raw, url.text, "failed", reason, rule, None, kept["referer"], None, advice)
    reason = _FETCHES.get(kept["rule"], "it was fetched")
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
    learner = Learner(parser.parse, store.journal) if config.mode == "adaptive" else None
    plain = learner.identity(url) if learner and url.host else url
    if key in store.seen or key_of(plain.text) in store.seen:
        if url.text == raw and key in store.seen:
            return Answer(raw, raw, "fetched", "it was requested; a log tells how that ended")
        words = "it or another spelling of it was fetched"
        return _allowing(
            Answer(raw, shown(url.text), "duplicate", words, "duplicate"), None, config
        )
    words = (
        f"no page linked to it, or it was dropped as a trap or denied (a log tells), or {_SCRAPYS}"
    )
    return _never_linked(raw, url, config, words, store)


def _waiting(raw: str, url: Url, lane: Lane, label: Label, store: Store, config: Config) -> Answer:
    referer = label.parent and shown(label.parent)
    if lane.kind == HELD:
        quota = Decision(DROP, "quota", lane.host)
        return _refused(raw, url, quota, config, referer)
    if lane.kind == UNCHANGED:
        return _refused(raw, url, Decision(DROP, "unchanged"), config, referer)
    if lane.kind == FAILED:
        reason, advice = f"it failed for good ({lane.slot})", command("retry", store)
        return Answer(raw, shown(url.text), "failed", reason, "failed", None, referer, None, advice)
    if lane.kind != PARKED:
        return Answer(raw, shown(url.text), "queued", "it waits for its turn", referer=referer)
    if label.was_blocked or not lane.slot:  # with no kind, the next run judges it again
        return _refused(
            raw, url, Decision(PARK, "wall" if label.was_blocked else "deferred"), config, referer
        )
    rules = read_rules(config.rules) if config.rules else ()
    learner = Learner(CachedParser(config.aliases()).parse, store.journal, rules=rules)
    return _refused(raw, url, learner.describe(lane.host, lane.slot).decision, config, referer)
