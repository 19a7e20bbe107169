"""End a round: sample what was left unfetched, check what is unlinked, and sum up."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from . import rates
from .history import Count, Fact, History
from .links import LISTED, LISTS_IT, last_listed, may_be_linked, pass_links_on
from .records import CHANGED, GONE, KEPT_GONE, NEW, Flag, Record, merged
from .round import Round, is_trusted, is_unchecked
from .targets import Reason

_SAMPLE_SHARE = 0.025
_LEAST_SAMPLE, _MOST_SAMPLE = 10, 300  # pages of a site
_RARE = 2  # pages of a shape that a sample would pass by, so that they are simply fetched
_CLOSER_LOOK = 30  # samples of a shape once one of them has changed
_MANY_CHANGED = 0.1  # the share of a shape's sample from which on all of it is fetched
_PROBED_SHAPES = 3  # of a site, the largest; each is asked for a made-up address


class Sampling(NamedTuple):
    """Holds the shapes to sample, and those to release."""

    samples: list[int]
    release: list[int]


class Check(NamedTuple):
    """Holds a page that the round asks for by itself."""

    site: str
    key: int
    record: Record
    reason: str = Reason.CHECK


class Tally(NamedTuple):
    """Holds what a round found on a site, or on all."""

    new: int = 0
    changed: int = 0
    gone: int = 0
    not_fetched: int = 0  # linked, and left for lack of a reason
    sampled: int = 0  # of the shapes of those
    sampled_changed: int = 0
    unchecked: int = 0  # their listing or they themselves gave no answer
    unlinked: int = 0  # no longer linked, and not known to be gone
    oldest: int = 0  # rounds since the last whole fetch of a linked page, at most


class Ended(NamedTuple):
    tally: Tally
    rows: set[int]  # of the items that the spider can still reach
    failed: set[int]  # the pages whose items were not all stored
    repeats: set[int]  # the rows of pages that proved to be other spellings of a page


def plan_sample(history: History, waiting: Mapping[int, int], drawn: Counter[int]) -> Sampling:
    """Choose what to sample. `drawn` counts the samples that were asked for, answered or not."""
    sampled, changed = (
        {shape: history.counted(name, shape) for shape in waiting}
        for name in (Count.SAMPLED, Count.SAMPLED_CHANGED)
    )
    if not drawn and not any(sampled.values()):
        share = math.ceil(sum(waiting.values()) * _SAMPLE_SHARE)
        size = min(max(share, _LEAST_SAMPLE), _MOST_SAMPLE)
        rare = [shape for shape, count in waiting.items() if count <= _RARE]
        rare = random.sample(rare, min(len(rare), size // _RARE))
        rest = {shape: count for shape, count in waiting.items() if shape not in rare}
        size = min(size, sum(rest.values()))
        return Sampling(random.sample([*rest], size, counts=[*rest.values()]) if rest else [], rare)
    busy = [shape for shape in waiting if changed[shape]]
    release = [s for s in busy if changed[s] > 1 and changed[s] >= _MANY_CHANGED * sampled[s]]
    more = {s: min(_CLOSER_LOOK - max(drawn[s], int(sampled[s])), waiting[s]) for s in busy}
    return Sampling([s for s in busy if s not in release for _ in range(more[s])], release)


def _is_reached(record: Record) -> bool:
    return record.is_live and not record.flags & Flag.UNLINKED


def _matters(history: History, record: Record) -> bool:
    return _is_reached(record) and not history.is_trap(record)


def _respell(history: History, key_of: Callable[[str], int], repeats: set[int]) -> bool:
    """Unite the records of one page, where a part of its URL has proved idle. Whether any had."""
    keys: dict[int, int] = {}
    for key, record in history.items():
        if record.flags & Flag.REWRITABLE and (plain := key_of(record.url)) != key:
            keys[key], other = plain, history.get(plain)
            history.remove(key)
            record.revision, other.revision = record.fetched, other.fetched
            both = merged(record, other)
            both.born = min(filter(None, [record.born, other.born]), default=0)
            both.changed = max(record.changed, other.changed)
            both.items = both.items or record.items or other.items
            repeats |= {record.items, other.items} - {both.items, 0}
            both.revision = history.get(plain).revision + 1
            history.put(plain, both)
    for key, record in history.items() if keys else ():
        history.put(key, replace(record, parent=keys.get(record.parent, record.parent)))
    return bool(keys)


class _Node(NamedTuple):
    """Holds a live page in the tree of what leads to what."""

    parent: int
    site: str
    shape: int
    place: int
    matters: bool
    is_left: bool
    builds_items: bool


def _listing_groups(
    pages: Mapping[int, _Node], children: Counter[int], group_of: Callable[[_Node], Hashable]
) -> set[Hashable]:
    """Find the listings. The groups that lead to at least as many pages as they have."""
    surplus, has_list = Counter[Hashable](), set()
    for key, page in pages.items():
        surplus[group_of(page)] += children[key] - page.matters
        if children[key] >= LISTED:
            has_list.add(group_of(page))
    return {group for group in has_list if surplus[group] >= 0}


class Ending:
    def __init__(self, this_round: Round, *, keeps_starts: bool = False) -> None:
        """Begin the end. With `keeps_starts`, a start page stays though the spider omits it."""
        self._histories = this_round.histories
        self._keeps_starts = keeps_starts
        self._number, self._is_full = this_round.number, this_round.is_full
        self._asked: set[int] = set()

    def _records(self) -> Iterator[tuple[str, History, int, Record]]:
        for site, history in self._histories.each(self._histories.names()):
            for key, record in history.items():
                yield site, history, key, record

    def to_probe(self) -> Iterator[tuple[str, Record]]:
        """Yield a page of each large shape whose "not found" answer is not known for good.

        And one that may have given a notice: if a made-up address gives that too, it is an outage.
        """
        for site, history in self._histories.each(self._histories.names()):
            pages = [
                one
                for _, one in history.items()
                if one.is_live and not one.flags & (Flag.DRY | Flag.NOT_GET)
            ]
            examples = {one.shape: one for one in pages}
            for shape, size in Counter(one.shape for one in pages).most_common(_PROBED_SHAPES):
                if size >= _LEAST_SAMPLE and not history.noted(Fact.PROBED, shape):
                    yield site, examples[shape]
            if history.counted(Count.NOTICES):
                doubted = [one for one in pages if one.fetched < self._number == one.owed]
                yield from ((site, one) for one in doubted[:1])

    def _silent(self) -> set[int]:
        """Return the listings that may still be linked and gave no answer, and those below them."""
        number, found, below = self._number, list[int](), defaultdict[int, list[int]](list)
        for _, _, key, record in self._records():
            has_answered = record.fetched == number and record.owed <= number
            if record.flags & Flag.LEADS and record.is_live and not has_answered:
                (found if self._may_be_reached(record) else below[record.parent]).append(key)
        for key in found:
            found += below.pop(key, ())
        return set(found)

    def _may_be_reached(self, record: Record) -> bool:
        if self._number in (record.linked, record.read):
            return True
        if record.flags & Flag.START:
            return self._keeps_starts
        is_unread = record.shown < self._number and not self._is_full
        return is_unread and may_be_linked(record, self._number)

    def to_check(self) -> list[Check]:
        """Return the pages that have left their listings. None is named twice.

        They are asked for without the spider's cookies, so a linked page must first show that
        their like can be seen so.
        """
        # A worker may have followed a redirect before it heard of the link from another.
        for _, _, _, record in self._records():
            if record.flags & Flag.REDIRECTS and record.linked == self._number:
                pass_links_on(record, self._histories[record.end.site], record.end.key)
        number, silent, checks = self._number, self._silent(), []
        closed, controls = set[tuple[str, int]](), dict[tuple[str, int], Check]()
        for site, history, key, record in self._records():
            if not record.is_live or record.flags & Flag.NOT_GET:
                continue
            if record.read == number and not record.flags & Flag.DRY:
                controls[site, record.shape] = Check(site, key, record, Reason.CONTROL)
            if key in self._asked or not self._is_open(history, record, silent):
                continue
            if record.flags & Flag.SIGNED_IN and not history.counted(Count.OPEN, record.shape):
                closed.add((site, record.shape))
            else:
                checks.append(Check(site, key, record))
        checks += [one for at in closed if (one := controls.get(at)) and one.key not in self._asked]
        self._asked.update(one.key for one in checks)
        return checks

    def _is_open(self, history: History, record: Record, silent: set[int]) -> bool:
        """Return whether the round must ask what has become of a page that is no longer listed."""
        number, listed = self._number, last_listed(record)
        if (
            number in (listed, record.fetched)
            or record.flags & Flag.START
            or history.is_trap(record)
        ):
            return False
        if record.linked < number:
            # If a page still links it, the spider has left it alone, and so do we.
            parent = history.get(record.parent)
            is_unread = parent.is_live and parent.fetched < number
            if record.shown == number or record.parent in silent or is_unread:
                return False
        # A page that stays, though nothing links to it, is looked at less and less often.
        return bool(number - record.fetched >= record.fetched - listed or record.missing)

    def finish(
        self,
        waiting: Mapping[str, Mapping[int, int]],
        key_of: Callable[[str], int],
        on_gone: Callable[[str], object],
    ) -> Ended:
        """Declare what is gone. `key_of` gives a URL's key by what is known of its idle parts."""
        names, number, repeats = self._histories.names(), self._number, set[int]()
        for site, history in self._histories.each(names):
            if _respell(history, key_of, repeats):  # only a snapshot takes the old keys away
                self._histories.compact(site)
        silent, tallies, rows, failed = self._silent(), [Tally()], set[int](), set[int]()
        for site, history in self._histories.each(names):
            held = self._confirm_gone(history, silent, on_gone)
            self._note_traps(history)
            tallies.append(self._tally(history, waiting.get(site, {}), silent, held))
            for key, record in history.items():
                is_reached = record.is_live or (not record.fetched and record.linked == number)
                if record.items and is_reached and not record.flags & Flag.UNLINKED:
                    rows.add(record.items)
                if record.owed > number:
                    failed.add(key)
        total = Tally(*map(sum, zip(*tallies, strict=True)))
        total = total._replace(oldest=max(one.oldest for one in tallies))
        return Ended(total, rows, failed, repeats)

    def prepare_next(self) -> None:
        (leaders, dropped), silent = self._leaders(), self._silent()
        for site, history in self._histories.each(self._histories.names()):
            for key in dropped[site] - silent:
                history.remove(key)
            self._prepare_next(history, leaders)
            self._histories.compact(site)

    def _confirm_gone(
        self, history: History, silent: set[int], on_gone: Callable[[str], object]
    ) -> int:
        """Mark the pages that are missing or unlinked, and return how many must wait for that.

        A site that has lost most of its pages is down, unless it has new ones. Or unless it was
        so last round too, and still has something beyond its start pages.
        """
        number = self._number
        live = [(key, one) for key, one in history.items() if one.is_live]
        missing = {key for key, one in live if one.missing == number}
        unlinked = {key for key, one in live if self._is_unlinked(history, one, silent)}
        sampled = sum(history.all_of(Count.SAMPLED))
        lost = history.counted(Count.MISSING, Reason.SAMPLE)
        is_most = len(missing | unlinked) > max(
            sum(_matters(history, one) for _, one in live) / 2, LISTED
        )
        is_down = (lost >= LISTED and lost > sampled) or (
            is_most and all(one.born < number for _, one in live)
        )
        is_open = not missing or any(
            one.read == number and not one.flags & Flag.START for _, one in live
        )
        if is_down and not (is_open and history.noted(Fact.DOWN) == number - 1):
            history.note(Fact.DOWN, value=number)
            return len(missing | unlinked)
        for key in missing | unlinked:
            record = history.get(key)
            record.flags |= Flag.UNLINKED * (key in unlinked)
            record.gone, record.revision = number * (key in missing), record.revision + 1
            history.put(key, record)
            if record.gone:
                on_gone(record.url)
            else:
                history.count(Count.UNLINKED)
        return 0

    def _is_unlinked(self, history: History, record: Record, silent: set[int]) -> bool:
        if record.flags & Flag.UNLINKED or (history.is_trap(record) and not record.items):
            return False
        passed = set[int]()
        while not self._may_be_reached(record):
            if record.parent in silent and not record.flags & Flag.START:
                return False
            # The page above a trap's page is not fetched in every round, so it answers for both.
            if not history.is_trap(record) or record.parent in passed:
                return True
            passed.add(record.parent)
            record = history.get(record.parent)
            if not _is_reached(record) or self._number in (record.read, record.missing):
                return True
        return False

    def _note_traps(self, history: History) -> None:
        """Note the shapes whose links the crawl did not follow to their end, and that are dry."""
        unfetched, surplus = set(), Counter[int]()
        for _, record in history.items():
            if not record.fetched:
                unfetched.add(record.shape)
            if record.is_live or not record.fetched:
                surplus[record.shape] += -1 if record.is_live and not record.flags & Flag.DRY else 1
        for shape, count in surplus.items():
            if shape in unfetched or history.noted(Fact.TRAP, shape) is not None:
                history.note(Fact.TRAP, shape, value=count > 0)

    def _leaders(self) -> tuple[set[int], defaultdict[str, set[int]]]:
        """Return the pages that the next round fetches whatever their rows say.

        And by site the listings to forget: those with a query, such as a cursor, that nothing
        links to any more.
        """
        pages: dict[int, _Node] = {}
        children, listed = Counter[int](), Counter[int]()
        for site, history, key, record in self._records():
            if record.is_live:
                matters = _matters(history, record)
                parent = 0 if record.flags & Flag.START else record.parent
                builds = bool(record.flags & Flag.BUILDS_ITEMS)
                is_left = record.linked < self._number and not record.missing and "?" in record.url
                pages[key] = _Node(
                    parent, site, record.shape, record.place, matters, is_left, builds
                )
                children[parent] += matters
                listed[parent] += matters and record.parent_score >= LISTS_IT
        # Where listings are spelled like other pages, the place of their links tells them apart.
        by_shape = _listing_groups(pages, listed, lambda one: (one.site, one.shape))
        by_place = _listing_groups(pages, children, lambda one: (one.site, one.shape, one.place))
        leaders: set[int] = set()
        dropped: defaultdict[str, set[int]] = defaultdict(set)
        for key, page in pages.items():
            group = page.site, page.shape
            is_alike = group in by_shape or (*group, page.place) in by_place
            if is_alike and page.is_left and page.parent and children[key] < LISTED:
                dropped[page.site].add(key)
                continue
            # A listing that has nothing of its own, or the page after it, may have tomorrow.
            before = pages.get(page.parent)
            is_next = (
                is_alike and before and (before.site, before.shape) == group and before.matters
            )
            is_listing = is_next or (
                page.matters and (is_alike or not page.parent or page.builds_items)
            )
            above = key if is_listing else page.parent if page.matters else 0
            while above in pages and above not in leaders:
                leaders.add(above)
                above = pages[above].parent
        return leaders, dropped

    def _tally(
        self, history: History, waiting: Mapping[int, int], silent: set[int], held: int
    ) -> Tally:
        number, found, unchecked, oldest = self._number, Counter[str | None](), held, 0
        for _, record in history.items():
            found[change_since(record, number)] += 1
            if _matters(history, record) and not record.missing:
                is_below_silent = record.linked < number and record.parent in silent
                unchecked += is_below_silent or is_unchecked(history, record, number)
                if record.linked == number:
                    oldest = max(oldest, number - (record.read or record.fetched))
        sampled, changed = (
            int(sum(history.counted(name, shape) for shape in waiting))
            for name in (Count.SAMPLED, Count.SAMPLED_CHANGED)
        )
        changes = found[NEW], found[CHANGED], found[GONE]
        left, unlinked = sum(waiting.values()), int(history.counted(Count.UNLINKED))
        return Tally(*changes, left, sampled, changed, unchecked, unlinked, oldest)

    def _prepare_next(self, history: History, leaders: set[int]) -> None:
        for key, record in history.items():
            # A POST's body often holds a token, so it may never come again.
            is_over = (
                record.flags & Flag.NOT_GET and max(record.linked, record.fetched) < self._number
            )
            left = record.gone or (
                max(record.linked, record.read) if record.flags & Flag.UNLINKED else 0
            )
            is_unknown = not record.fetched and not (record.items and record.linked == self._number)
            if is_over or is_unknown or 0 < left < self._number - KEPT_GONE:
                history.remove(key)
                continue
            if record.flags & Flag.REDIRECTS:
                continue
            if record.changed == self._number and history.counted(Count.UNPROMPTED, key):
                is_shown = record.owed == self._number and is_trusted(history, record, record.cause)
                if not is_shown:
                    rates.note_change(history, record)
            record.flags = record.flags & ~Flag.LEADS | Flag.LEADS * (key in leaders)
            record.revision += 1
            history.put(key, record)
        history.end_round(self._number)


def change_since(record: Record, first: int) -> str | None:
    """Return what has become of a page in the rounds from `first` on."""
    if record.gone:
        return GONE if record.gone >= first else None
    return NEW if record.born >= first else CHANGED if record.changed >= first else None
