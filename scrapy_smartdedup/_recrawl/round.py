"""Decide which known pages a round fetches, and what each answer means."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .._pages.rows import Mention
from .._urls.canonical import Url
from .._urls.keys import number_of
from . import answers, rates
from .history import Count, Fact, Histories, History
from .links import LISTS_IT, Source, last_listed, note_link, owe, pass_links_on
from .moves import Moves
from .records import CARRIES_NEWS, CHANGED, DOUBT, LONGEST_GAP, NEW, End, Flag, Record
from .table import row_key
from .targets import Answer, Reason, Target, Visit

_ROW_TRIES = 20  # fetches that one cause prompted, before it can be found to mislead
_ROW_HITS = 0.05  # the share of those that must have changed
_LONGEST_VALIDATOR = 200
_HOPS = 5  # redirects, or parents, that are followed in the records


def _trial(history: History, record: Record, cause: int) -> int:
    """Return the number that a cause is counted under. A trap's must not outvote real pages'."""
    return -cause if history.is_trap(record) else cause


def is_trusted(history: History, record: Record, cause: int) -> bool:
    """Return False once the rows that change in this way have proved to mislead."""
    trial = _trial(history, record, cause)
    tries, hits = (history.counted(name, trial) for name in (Count.TRIES, Count.HITS))
    return tries < _ROW_TRIES or hits >= _ROW_HITS * tries


def _owed(history: History, record: Record) -> str | None:
    if not (cause := record.open_cause):
        return None
    if cause & CARRIES_NEWS:
        return Reason.WHOLE
    return Reason.ROW if cause & DOUBT or is_trusted(history, record, cause) else None


def is_unchecked(history: History, record: Record, number: int) -> bool:
    """Return whether the round had a reason to fetch a linked page, and got no answer."""
    is_wanted = record.flags & Flag.LEADS or _owed(history, record)
    return record.fetched < number == record.linked and bool(is_wanted)


class Round:
    def __init__(self, histories: Histories, number: int, *, is_full: bool = False) -> None:
        self.histories = histories
        self.number = number
        self.is_full = is_full
        self._moves: dict[str, Moves] = {}

    def _moves_of(self, site: str) -> Moves:
        if site not in self._moves:
            self._moves[site] = Moves(self.histories[site], self.number)
        return self._moves[site]

    def _find(self, target: Target) -> tuple[str, int, Record]:
        """Return the site, key and record of the page itself, behind any known redirects."""
        site, key = target.site, target.key
        for _ in range(_HOPS):
            record = self.histories[site].get(key)
            if not record.flags & Flag.REDIRECTS:
                return site, key, record
            site, key = record.end
        return target.site, target.key, Record()

    def _take_over(self, target: Target, digest: bytes | None = None) -> bool:
        """Return whether it has just taken over the record that it had under another query."""
        history = self.histories[target.site]
        if self.number == 1 or "?" not in target.url or history.get(target.key).fetched:
            return False
        return self._moves_of(target.site).take_record(history, target.key, digest)

    def group_of(self, target: Target) -> tuple[str, int]:
        """Return the site and the shape that a known page is sampled with."""
        site, _, record = self._find(target)
        return site, record.shape

    def source(self, visit: Visit) -> Source:
        target, url = visit.target, visit.answer.url
        history, above = self.histories[target.site], [target.key]
        while len(above) <= _HOPS and not (record := history.get(above[-1])).flags & Flag.START:
            above.append(record.parent)
        parts = url.path.count("/") + 2 * len(url.pairs)
        record = history.get(target.key)
        is_turn = not record.flags & Flag.LEADS and self._is_overdue(history, target.key, record)
        is_overdue = is_turn or bool(history.is_trap(record) and record.open_cause & DOUBT)
        return Source(target.key, number_of(target.shape), parts, above, is_overdue)

    def started(self, target: Target) -> None:
        """Note a start request, so that one without an answer is told from one no longer made."""
        site, key, record = self._find(target)
        if record.flags & Flag.START:
            self.histories[site].put(key, replace(record, linked=self.number))

    def shown(self, targets: Iterable[Target]) -> None:
        """Note the pages that a page links, as the spider may have its reasons to leave them."""
        for target in targets:
            history = self.histories[target.site]
            record = history.get(target.key)
            if record.is_live and max(record.linked, record.shown) < self.number:
                history.put(target.key, replace(record, shown=self.number))

    def linked(
        self,
        target: Target,
        source: Source,
        mentions: Sequence[Mention],
        carried: int | None,
        *,
        follows_change: bool = False,
    ) -> bool:
        """Return whether this link has just given a reason to fetch the page.

        `follows_change`: the page may finish an item that its changed source began.
        """
        site, key, record = self._find(target)
        if key == source.key:
            return False
        history, shape = self.histories[site], number_of(target.shape)
        before, is_its_own = _owed(history, record), record.parent == source.key
        if not record.url and key == target.key:
            record.url, record.shape, record.flags = (
                target.url,
                shape,
                target.flags & Flag.REWRITABLE,
            )
        note_link(history, key, record, self.number, source, shape, mentions, carried)
        if follows_change and is_its_own and record.parent_score < LISTS_IT:
            owe(record, self.number, CARRIES_NEWS)
        if source.is_overdue and is_its_own and history.is_trap(record):
            owe(record, self.number, DOUBT)
        history.put(key, record)
        return _owed(history, record) not in (before, None) and not record.flags & Flag.LEADS

    def is_owed(self, target: Target) -> bool:
        site, _, record = self._find(target)
        return record.fetched < self.number and bool(_owed(self.histories[site], record))

    def doubt(self, target: Target) -> None:
        """Have the next round fetch the page, whatever this one has entered."""
        site, key, record = self._find(target)
        record.owed, record.cause = self.number + 1, record.open_cause | DOUBT
        self.histories[site].put(key, record)

    def failed(self, target: Target, parent: Target | None) -> None:
        """Note that a download or its callback failed, so that the next round comes by again."""
        self.doubt(target)
        record = self.histories[target.site].get(target.key)
        if parent and (target.flags & Flag.NEEDS_PARENT or record.parent == parent.key):
            history = self.histories[parent.site]
            above = history.get(parent.key)
            above.owed, above.cause = self.number + 1, CARRIES_NEWS
            history.put(parent.key, above)

    def reason(self, target: Target, max_age: float | None, given: str = "") -> str | None:
        """Return None to leave the page unfetched.

        `given` is a reason that came with the request.
        """
        if not (given or target.is_exempt):
            self._take_over(target)
        site, key, record = self._find(target)
        history = self.histories[site]
        if given in (Reason.PROBE, Reason.TWICE, Reason.CONTROL):
            return given
        if given == Reason.CHECK:
            return Reason.DONE if record.fetched == self.number else given
        if target.is_exempt:
            return Reason.ALWAYS
        if given == Reason.AGAIN:
            return (
                Reason.ROW if record.is_live and not record.flags & Flag.LEADS else Reason.UNKNOWN
            )
        flags = self.histories[target.site].get(target.key).flags
        if flags & Flag.PASSING or (
            flags & Flag.REDIRECTS and (record.flags & Flag.LEADS or self.is_full)
        ):
            return Reason.UNKNOWN  # it may have become a page of its own
        if record.flags & Flag.EXEMPT and not given:
            return Reason.LISTING
        if record.fetched in (0, self.number):
            return Reason.DONE if record.fetched else Reason.UNKNOWN
        if record.flags & Flag.LEADS:
            return Reason.LISTING
        # The reason of the request that redirected here.
        if given in (Reason.ALWAYS, Reason.LISTING, Reason.WHOLE):
            return given
        is_trap = history.is_trap(record)
        if reason := _owed(history, record) or given:
            return Reason.OVERDUE if is_trap and record.open_cause & DOUBT else reason
        is_old = max_age is not None and time.time() >= record.fetched_at + max_age
        if is_old or self._is_overdue(history, key, record):
            return Reason.OVERDUE
        if is_trap:
            return None if record.items else Reason.TRAP
        return Reason.DUE if rates.is_due(history, key, record, self.number) else None

    def _is_overdue(self, history: History, key: int, record: Record) -> bool:
        """Return whether it is the page's turn.

        Each page has its turn once in so many rounds, so that they do not fall due together.
        """
        if self.is_full or record.flags & Flag.UNLINKED or not record.read:
            return bool(self.is_full or record.is_live)
        goes_with_parent = (
            history.is_trap(record) and not history.get(record.parent).flags & Flag.LEADS
        )
        is_turn = (key + self.number) % LONGEST_GAP == 0 and not goes_with_parent
        return is_turn or self.number - record.read >= LONGEST_GAP

    def validators(self, target: Target, reason: str) -> tuple[str, str]:
        """Return the `ETag` and `Last-Modified` to make the request conditional with."""
        site, _, record = self._find(target)
        is_trusted = reason == Reason.DUE and not self.histories[site].counted(Count.STUCK)
        return (record.etag, record.last_modified) if is_trusted and record.is_live else ("", "")

    def visit(
        self, target: Target, reason: str, answer: Answer, origin: Target | None = None
    ) -> Visit:
        """Say what an answer means. `origin` is the page that redirected here, if one did."""
        history, visit = self.histories[target.site], Visit(target, reason, answer)
        if reason == Reason.UNKNOWN and answer.status == 200 and self.number > 1:
            digest = answers.digest_of(history, answers.own_of(history, target, answer))
            visit.reason = Reason.ROW if self._take_over(target, digest) else reason
        record = history.get(target.key)
        before = self.histories[origin.site].get(origin.key) if origin else Record()
        if before.is_live and not record.is_live:
            visit.origin, record = origin, before
        answers.judge(history, visit, record, self.number)
        if visit.is_page and reason not in (Reason.CONTROL, Reason.PROBE):
            answers.note_frame(history, visit)
        return visit

    def has_items(self, visit: Visit) -> bool:
        target = visit.origin or visit.target
        return bool(self.histories[target.site].get(target.key).items)

    def row_of(self, visit: Visit) -> int:
        """Return the key of the row for the page's items, which follows a page that moves."""
        target, history = visit.target, self.histories[visit.target.site]
        record = history.get(target.key)
        if record.items:
            return record.items
        if visit.origin:
            site, key = visit.origin.site, visit.origin.key
        elif record.flags & Flag.REDIRECTS:  # it has moved back
            site, key, _ = self._find(target)
        else:
            site = target.site
            key = self._moves_of(site).earlier_key(history, visit) if self.number > 1 else 0
        earlier = self.histories[site].get(key)
        record.items = (earlier.fetched < self.number and earlier.items) or row_key(
            target.key, self.number
        )
        if record.items == earlier.items:
            earlier.items, earlier.revision = 0, earlier.revision + 1
            owe(earlier, self.number, DOUBT)
            self.histories[site].put(key, earlier)
        history.put(target.key, replace(record, revision=record.revision + 1))
        return record.items

    def commit(self, visit: Visit, *, builds_items: bool = False) -> bool:
        """Enter the visit in the page's record, unless it adds nothing or leaves a doubt."""
        target = (not visit.is_page and visit.origin) or visit.target
        history = self.histories[target.site]
        record = history.get(target.key)
        is_again = record.fetched == self.number
        flags = target.flags | Flag.BUILDS_ITEMS * builds_items
        flags |= record.flags & (Flag.START | Flag.EXEMPT | Flag.BUILDS_ITEMS) * is_again
        if is_again and (not visit.change or record.digest == visit.digest):
            if flags & ~record.flags:
                record.flags, record.revision = record.flags | flags, record.revision + 1
                history.put(target.key, record)
            return False
        if visit.is_doubtful or visit.is_outage:
            history.count(Count.MISSING, visit.reason, by=visit.is_missing)
            owe(record, self.number, DOUBT)
            history.put(target.key, record)
            return False
        record.revision += 1
        self._learn(history, record, visit)
        record.missing = self.number * visit.is_missing
        if visit.is_undelivered:  # what it yields now is not known, so it is due when it is linked
            flags, visit.change = record.flags, None
            if visit.digest != record.digest and not visit.is_missing:
                record.owed, record.cause = self.number + 1, CARRIES_NEWS
        elif visit.is_page:
            self._enter_content(record, visit, is_again=is_again)
            history.count(Count.ANSWERED, by=record.born < self.number and not flags & Flag.START)
        record.url, record.shape = target.url, number_of(target.shape)
        record.flags = record.flags & (Flag.LEADS | Flag.OF_CONTENT) | flags
        record.fetched = self.number
        history.note(Fact.SHAPE, record.shape, value=target.shape)
        history.put(target.key, record)
        if visit.origin and visit.is_page:
            self._alias(visit.origin, target, Flag.REDIRECTS | Flag.PASSING)
        return True

    def _enter_content(self, record: Record, visit: Visit, *, is_again: bool) -> None:
        answer = visit.answer
        if visit.change == NEW or not record.born:
            record.born, record.gone = self.number, 0
        elif visit.change:
            record.changed = self.number
        is_dry = record.flags & Flag.DRY if visit.is_dry is None else Flag.DRY * visit.is_dry
        record.flags = record.flags & ~Flag.OF_CONTENT | answer.flags | is_dry
        record.digest, record.signature = visit.digest, visit.own.signature
        record.links, record.canonical = visit.own.links, number_of(answer.canonical)
        record.read, record.fetched_at = self.number, int(time.time())
        record.items *= visit.has_items or is_again or visit.target.is_exempt
        record.etag, record.last_modified = (
            one if len(one) <= _LONGEST_VALIDATOR else ""
            for one in (answer.etag, answer.last_modified)
        )

    def _learn(self, history: History, record: Record, visit: Visit) -> None:
        """Count how far rows, validators and rates can be trusted."""
        answer, has_changed = visit.answer, bool(visit.change)
        if not 0 < record.read < self.number or visit.is_undelivered:
            return
        if visit.reason in (Reason.ROW, Reason.CHECK) and (cause := record.open_cause & ~DOUBT):
            is_idle = history.is_trap(record) and visit.is_dry is not False and not visit.has_items
            history.count(Count.TRIES, trial := _trial(history, record, cause))
            history.count(Count.HITS, trial, by=has_changed and not is_idle)
        elif visit.reason in (Reason.DUE, Reason.OVERDUE, Reason.SAMPLE):
            rates.note_visit(history, record, self.number)
            if has_changed:
                history.count(Count.UNPROMPTED, visit.target.key)
        if visit.reason == Reason.SAMPLE:
            history.count(Count.SAMPLED, record.shape)
            history.count(Count.SAMPLED_CHANGED, record.shape, by=has_changed)
        # A server looks at the date only where there is no tag.
        old, new = (one.etag or one.last_modified for one in (record, answer))
        if visit.change == CHANGED and old and old == new and not record.flags & Flag.LEADS:
            history.count(Count.STUCK)

    def redirected(
        self, origin: Target, end: Target, reason: str, *, is_lasting: bool
    ) -> Visit | None:
        """Record a redirect. Return a visit if the original page is missing by that."""
        history, number = self.histories[origin.site], self.number
        if origin.key == end.key:
            return None
        record, (_, _, other) = history.get(origin.key), self._find(end)
        is_login = other.flags & ~record.flags & Flag.ASKS_PASSWORD
        is_listing = other.flags & Flag.LEADS and not (
            is_login or origin.flags & (Flag.START | Flag.NOT_GET)
        )
        is_error_page = other.missing or history.noted(Fact.NOT_FOUND_AT, end.url)
        if record.born and (is_listing or is_error_page):
            visit = Visit(origin, reason, Answer(404, Url("", "", "", "", [], "")))
            visit.is_missing, visit.is_doubtful = True, record.is_live and reason != Reason.CHECK
            return visit
        if record.is_live and not (is_lasting and other.is_live):
            # The answer shows whether it has moved. If none comes, as for a seen URL, nobody knows.
            if other.is_live or (
                reason != Reason.CHECK and history.counted(Count.REDIRECTS, end.key)
            ):
                answers.count_notice(history, end.url, number)
            history.count(Count.REDIRECTS, end.key)
            has_left = last_listed(record) < number and not origin.flags & Flag.START
            is_settled = has_left or answers.has_lasted(history, end.url, number)
            if is_login or not (other.is_live and is_settled):
                owe(record, number, DOUBT)
                history.put(origin.key, record)
                return None
        if is_lasting or not record.born or record.is_live:
            self._alias(origin, end, Flag.REDIRECTS | Flag.PASSING * (not is_lasting))
        return None

    def _alias(self, origin: Target, end: Target, flags: int) -> None:
        """Note a redirect.

        What is known of the links to the origin belongs to the page that it leads to.
        """
        history = self.histories[origin.site]
        record = history.get(origin.key)
        alias = Record(revision=record.revision + 1, flags=flags, fetched=self.number)
        alias.end = End(end.site, end.key)
        history.put(origin.key, alias)
        pass_links_on(record, self.histories[end.site], end.key)

    def redigest(self, target: Target, answer: Answer) -> None:
        """Digest a page again, as the noise or the frame has changed since its fetch."""
        history = self.histories[target.site]
        record, own = history.get(target.key), answers.own_of(history, target, answer)
        if record.is_live and record.digest != (digest := answers.digest_of(history, own)):
            record.digest, record.signature, record.links = digest, own.signature, own.links
            history.put(target.key, replace(record, revision=record.revision + 1))
