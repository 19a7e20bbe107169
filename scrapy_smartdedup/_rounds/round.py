"""One round: which known pages to fetch, and what each answer means."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._urls.canonical import Url
from . import content, rates
from .history import Histories, History
from .links import LISTS_IT, Source, last_listed, note_link, owe
from .records import (
    ASKS_PASSWORD,
    CARRIES_NEWS,
    DOUBT,
    DRY,
    EXEMPT,
    LEADS,
    NEEDS_PARENT,
    NOINDEX,
    NOT_GET,
    OF_CONTENT,
    PASSING,
    REDIRECTS,
    REWRITABLE,
    START,
    Record,
    merged,
)
from .respelling import Respelling
from .rows import Mention
from .shapes import number_of, without_callback

# Why a page is fetched.
ALWAYS = "always"  # a start request, a POST, or one that the spider exempted
UNKNOWN = "unknown"  # no round has fetched it, so the learner decides
LISTING = "listing"  # it leads to other pages
WHOLE = "whole"  # its request carries something new, so its callback must run
ROW = "row"
DUE = "due"  # by its rate of change, by its age, or because many of its shape have changed
SAMPLE = "sample"
CHECK = "check"  # nothing links to it any more, or an earlier answer left a doubt
PROBE = "probe"  # a made-up address, which shows the site's "not found" page
# Not reasons.
AGAIN = "again"  # given for a page whose answer proved to be a login or a challenge
DONE = "done"  # this round has fetched it already
TRAP = "trap"  # the learner fetched it only to find a trap, so it is not even sampled

NEW, CHANGED, GONE = "new", "changed", "gone"
MUST_PASS = (ALWAYS, UNKNOWN, LISTING, WHOLE)
_ROW_TRIES = 20  # fetches that one cause prompted, before it can be found to mislead
_ROW_HITS = 0.05  # the share of those that must have changed
_PROOFS = 3  # validators that moved with the content, after which a 304 is believed
_LONGEST_VALIDATOR = 200
_BUSY = (408, 429, 502, 503, 504)  # statuses that say nothing about an address
_TRAP_EVERY = 20  # rounds between looks at a page of a trap, as an empty month may fill
_HOPS = 5  # redirects, or parents, that are followed in the records


class Target(NamedTuple):
    """A page that the spider asks for."""

    site: str
    key: int
    url: str
    shape: str
    flags: int = 0
    is_exempt: bool = False


class Answer(NamedTuple):
    status: int
    url: Url
    texts: content.Texts  # without noise
    etag: str = ""
    last_modified: str = ""
    flags: int = 0  # `NOINDEX` and `ASKS_PASSWORD`
    location: str = ""  # of a redirect that was not followed


@dataclass
class Visit:
    """What an answer means. It enters the record only once the callback's output is handled."""

    target: Target
    reason: str
    answer: Answer
    change: str | None = None
    passes: bool = True  # to the callback
    is_missing: bool = False
    is_doubtful: bool = False  # it is asked once more
    is_undelivered: bool = False  # the request had no callback to go to
    is_dry: bool | None = None


def is_of_trap(history: History, record: Record) -> bool:
    return bool(record.flags & DRY) and bool(history.notes.get(f"trap {record.shape}"))


def is_turn_of_trap(key: int, number: int) -> bool:
    return (key + number) % _TRAP_EVERY == 0


def _owed(history: History, record: Record) -> str | None:
    if not (cause := record.open_cause):
        return None
    if cause & CARRIES_NEWS:
        return WHOLE
    tries, hits = (history.counts.get(f"{name} {cause}", 0) for name in ("tries", "hits"))
    return ROW if cause & DOUBT or tries < _ROW_TRIES or hits >= _ROW_HITS * tries else None


def _repeats_start_page(history: History, target: Target, texts: content.Texts) -> bool:
    """As some sites do for a page that they lack, and for all pages while they are closed."""
    _, shape, frame = history.notes.get("frame") or (0, target.shape, {})
    is_same = len(texts) == len(frame) and frame == content.frame_of(texts)
    return is_same and without_callback(shape) != without_callback(target.shape)


def _note_probe(history: History, target: Target, answer: Answer) -> None:
    """A "not found" page may be reworded, so only an answer without one ends the asking."""
    if answer.status < 300:
        history.note(f"not found {content.wording_of(answer.texts, answer.url)}", True)
    elif answer.location:
        history.note(f"not found at {answer.location}", True)
    if answer.status >= 300 and answer.status not in _BUSY:
        history.note(f"probed {number_of(target.shape)}", True)


def is_unchecked(history: History, record: Record, number: int) -> bool:
    """Whether the round had a reason to fetch a linked page, and got no answer."""
    is_wanted = record.flags & LEADS or _owed(history, record)
    return record.fetched < number == record.linked and bool(is_wanted)


class Round:
    def __init__(self, histories: Histories, number: int) -> None:
        self.histories = histories
        self.number = number
        self._respellings: dict[str, Respelling] = {}

    def _find(self, target: Target) -> tuple[str, int, Record]:
        """The site, key and record of the page itself, where the target is known to redirect."""
        site, key = target.site, target.key
        for _ in range(_HOPS):
            record = self.histories[site].get(key)
            if not record.flags & REDIRECTS:
                return site, key, record
            site, key = record.url, int.from_bytes(record.digest, "big")
        return target.site, target.key, Record()

    def _take_over(self, target: Target, digest: bytes | None = None) -> bool:
        """Whether it has just taken over the record that it had under another query."""
        history = self.histories[target.site]
        if self.number == 1 or "?" not in target.url or history.get(target.key).fetched:
            return False
        if target.site not in self._respellings:
            self._respellings[target.site] = Respelling(history, self.number)
        return self._respellings[target.site].take_over(history, target.key, digest)

    def group_of(self, target: Target) -> tuple[str, int]:
        """The site and the shape that a known page is sampled with."""
        site, _, record = self._find(target)
        return site, record.shape

    def source(self, target: Target, url: Url) -> Source:
        history, above = self.histories[target.site], [target.key]
        while len(above) <= _HOPS and not (record := history.get(above[-1])).flags & START:
            above.append(record.parent)
        parts = url.path.count("/") + 2 * len(url.pairs)
        return Source(target.key, number_of(target.shape), parts, above)

    def started(self, target: Target) -> None:
        """For a start request, so that one without an answer is told from one no longer made."""
        site, key, record = self._find(target)
        if record.flags & START:
            self.histories[site].put(key, replace(record, linked=self.number))

    def linked(
        self,
        target: Target,
        source: Source,
        mentions: Sequence[Mention],
        carried: int | None,
        *,
        follows_change: bool = False,
    ) -> bool:
        """Whether this link has just given a reason to fetch the page.

        `follows_change`: the page may finish an item that its changed source began.
        """
        site, key, record = self._find(target)
        if key == source.key:
            return False
        history, shape = self.histories[site], number_of(target.shape)
        before, is_its_own = _owed(history, record), record.parent == source.key
        if not record.url and key == target.key:
            record.url, record.shape, record.flags = target.url, shape, target.flags & REWRITABLE
        note_link(history, key, record, self.number, source, shape, mentions, carried)
        if follows_change and is_its_own and record.parent_score < LISTS_IT:
            owe(record, self.number, CARRIES_NEWS)
        history.put(key, record)
        return _owed(history, record) not in (before, None) and not record.flags & LEADS

    def is_owed(self, target: Target) -> bool:
        site, _, record = self._find(target)
        return record.fetched < self.number and bool(_owed(self.histories[site], record))

    def doubt(self, target: Target) -> None:
        """The next round must fetch it, whatever this one has entered."""
        site, key, record = self._find(target)
        record.owed, record.cause = self.number + 1, record.open_cause | DOUBT
        self.histories[site].put(key, record)

    def failed(self, target: Target, parent: Target | None) -> None:
        """Its download or its callback did, so the next round must come by here again."""
        record = self.histories[target.site].get(target.key)
        if parent and (target.flags & NEEDS_PARENT or record.parent == parent.key):
            history = self.histories[parent.site]
            above = history.get(parent.key)
            above.owed, above.cause = self.number + 1, CARRIES_NEWS
            history.put(parent.key, above)

    def reason(self, target: Target, max_age: float | None, given: str = "") -> str | None:
        """None to leave the page unfetched. `given` is a reason that came with the request."""
        if not (given or target.is_exempt):
            self._take_over(target)
        site, key, record = self._find(target)
        history = self.histories[site]
        if given in (CHECK, PROBE):
            return DONE if record.fetched == self.number else given
        if target.is_exempt:
            return ALWAYS
        if given == AGAIN:
            return ROW if record.is_live and not record.flags & LEADS else UNKNOWN
        flags = self.histories[target.site].get(target.key).flags
        if flags & PASSING or (flags & REDIRECTS and record.flags & LEADS):
            return UNKNOWN  # it may have become a page of its own
        if record.flags & EXEMPT and not given:
            return LISTING
        if record.fetched in (0, self.number):
            return DONE if record.fetched else UNKNOWN
        if record.flags & LEADS:
            return LISTING
        if given in MUST_PASS:  # of the request that redirected here
            return given
        if reason := _owed(history, record) or given:
            return reason
        if is_of_trap(history, record):
            return DUE if is_turn_of_trap(key, self.number) else TRAP
        is_old = max_age is not None and time.time() >= record.fetched_at + max_age
        return DUE if is_old or rates.is_due(history, key, record, self.number) else None

    def validators(self, target: Target, reason: str) -> tuple[str, str]:
        """The `ETag` and `Last-Modified` to make the request conditional with."""
        site, key, record = self._find(target)
        history = self.histories[site]
        # Until they are proved, half of the sample shows whether they move when a page does.
        is_test = reason == SAMPLE and key % 2 and history.counts["moved"] < _PROOFS
        is_doubt = reason == CHECK and record.owed > record.fetched
        if reason in MUST_PASS or is_test or is_doubt or history.counts["stuck"] >= 1:
            return "", ""
        is_kept = record.is_live and not record.flags & LEADS
        return (record.etag, record.last_modified) if is_kept else ("", "")

    def visit(self, target: Target, reason: str, answer: Answer) -> Visit | None:
        """None if the answer says nothing about the page, as in an outage."""
        history = self.histories[target.site]
        is_start_page = _repeats_start_page(history, target, answer.texts)
        answer = answer._replace(texts=self._own_texts(history, target, answer.texts))
        if reason == PROBE:
            _note_probe(history, target, answer)
            return None
        is_new = reason == UNKNOWN and answer.status == 200
        if is_new and self._take_over(target, content.digest_of(answer.texts)):
            reason = ROW
        record, visit = history.get(target.key), Visit(target, reason, answer)
        is_whole = _owed(history, record) == WHOLE
        must_pass = reason in MUST_PASS or is_whole or bool(record.flags & LEADS)
        if answer.status == 304 and not must_pass:
            visit.passes = False
            visit.is_doubtful = reason == ROW and history.counts["moved"] < _PROOFS
        elif answer.status in (404, 410) and not target.flags & NOT_GET:
            visit.is_missing = True
        elif answer.status >= 300:
            return None
        elif not record.is_live or content.digest_of(answer.texts) != record.digest:
            visit.is_missing = bool(record.born) and (
                is_start_page or self._is_not_found_page(history, record, answer)
            )
            is_known = record.is_live and record.born < self.number
            visit.change = None if visit.is_missing else CHANGED if is_known else NEW
            visit.passes = not visit.is_missing or reason in MUST_PASS
        else:
            visit.passes = must_pass
        # One answer may be an outage, unless nothing links to the page any more either.
        visit.is_doubtful |= visit.is_missing and record.is_live and reason != CHECK
        return visit

    def _own_texts(self, history: History, target: Target, texts: content.Texts) -> content.Texts:
        """A site's first start page is its frame, as every round fetches that early."""
        key, shape, frame = history.notes.get("frame") or (target.key, target.shape, {})
        if key == target.key and target.is_exempt and texts:
            history.note("frame", [key, shape, content.frame_of(texts)])
        is_alike = without_callback(shape) == without_callback(target.shape)
        return texts if is_alike else content.own_texts(texts, frame)

    def _is_not_found_page(self, history: History, record: Record, answer: Answer) -> bool:
        """Or a page that the site has stopped listing, and now asks not to be indexed."""
        is_disowned = answer.flags & ~record.flags & NOINDEX
        if is_disowned and (record.gone or last_listed(record) < self.number):
            return True
        return f"not found {content.wording_of(answer.texts, answer.url)}" in history.notes

    def commit(self, visit: Visit) -> bool:
        """Whether the visit entered the record."""
        target, reason, answer = visit.target, visit.reason, visit.answer
        history = self.histories[target.site]
        record = history.get(target.key)
        is_again = record.fetched == self.number
        flags = target.flags | record.flags & (START | EXEMPT) * is_again
        if is_again and (not visit.change or record.digest == content.digest_of(answer.texts)):
            if flags & ~record.flags:
                history.put(
                    target.key,
                    replace(record, flags=record.flags | flags, revision=record.revision + 1),
                )
            return False
        if visit.is_doubtful:
            history.count(f"this round missing {reason}", visit.is_missing)
            owe(record, self.number, DOUBT)
            history.put(target.key, record)
            return False
        record.revision += 1
        if visit.is_undelivered and (visit.change or _owed(history, record) == WHOLE):
            record.owed, record.cause = self.number + 1, CARRIES_NEWS  # for when it is linked
        self._learn(history, record, visit)
        record.missing = self.number * visit.is_missing
        if not (visit.is_missing or answer.status == 304):
            self._enter_content(history, record, visit)
        record.url, record.shape = target.url, number_of(target.shape)
        record.flags = record.flags & (LEADS | OF_CONTENT) | flags
        record.fetched, record.fetched_at = self.number, int(time.time())
        history.note(f"shape {record.shape}", target.shape)
        history.put(target.key, record)
        return True

    def _enter_content(self, history: History, record: Record, visit: Visit) -> None:
        answer = visit.answer
        if visit.change == NEW:
            record.born, record.gone = self.number, 0
        elif visit.change:
            record.changed = self.number
        if visit.is_dry is not None:
            record.flags = record.flags & ~DRY | DRY * visit.is_dry
        record.flags = record.flags & ~(NOINDEX | ASKS_PASSWORD) | answer.flags
        record.digest = content.digest_of(answer.texts)
        record.etag, record.last_modified = (
            one if len(one) <= _LONGEST_VALIDATOR else ""
            for one in (answer.etag, answer.last_modified)
        )

    def _learn(self, history: History, record: Record, visit: Visit) -> None:
        """How far rows, validators and rates can be trusted."""
        answer, has_changed = visit.answer, visit.change == CHANGED
        if not 0 < record.fetched < self.number:
            return
        if visit.reason in (ROW, CHECK) and (cause := record.open_cause & ~DOUBT):
            history.count(f"tries {cause}")
            history.count(f"hits {cause}", bool(visit.change))
        elif visit.reason in (DUE, SAMPLE):
            rates.note_visit(history, record, self.number, has_changed=bool(visit.change))
        if visit.reason == SAMPLE:
            history.count(f"this round sampled {record.shape}")
            history.count(f"this round changed {record.shape}", bool(visit.change))
        if has_changed and (record.etag or record.last_modified) and not record.flags & LEADS:
            # A server looks at the date only where there is no tag.
            has_moved = (
                answer.etag != record.etag
                if record.etag
                else answer.last_modified != record.last_modified
            )
            history.count("moved" if has_moved else "stuck")

    def redirected(
        self, origin: Target, end: Target, reason: str, *, is_lasting: bool
    ) -> Visit | None:
        """A visit, if the origin is missing by that. A passing redirect may be a login wall."""
        history = self.histories[origin.site]
        if origin.key == end.key:
            return None
        record, other = history.get(origin.key), self._find(end)[2]
        is_login = other.flags & ~record.flags & ASKS_PASSWORD
        is_listing = other.flags & LEADS and not (is_login or origin.flags & (START | NOT_GET))
        is_error_page = other.missing or f"not found at {end.url}" in history.notes
        if record.born and (is_listing or is_error_page):
            visit = Visit(origin, reason, Answer(404, Url("", "", "", "", [], ""), {}))
            visit.is_missing, visit.is_doubtful = True, record.is_live and reason != CHECK
            return visit
        if is_lasting or not record.born:
            self._alias(origin, end, REDIRECTS | PASSING * (not is_lasting))
        return None

    def _alias(self, origin: Target, end: Target, flags: int) -> None:
        """What is known of the links to the origin belongs to the page that it leads to."""
        history = self.histories[origin.site]
        record = history.get(origin.key)
        alias = Record(revision=record.revision + 1, flags=flags, fetched=self.number)
        history.put(origin.key, replace(alias, url=end.site, digest=end.key.to_bytes(8, "big")))
        links = Record(record.linked, record.parent, record.parent_score, record.place)
        history = self.histories[end.site]
        history.put(end.key, merged(history.get(end.key), replace(links, rows=record.rows)))

    def redigest(self, target: Target, texts: content.Texts) -> None:
        """The noise or the frame has changed since this round fetched the page."""
        history = self.histories[target.site]
        record = history.get(target.key)
        digest = content.digest_of(self._own_texts(history, target, texts))
        if record.is_live and record.digest != digest:
            history.put(target.key, replace(record, digest=digest, revision=record.revision + 1))
