"""The end of a round: sample what was left unfetched, check what is unlinked, and sum up."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from .history import Histories, History
from .links import LISTED, LISTS_IT, last_listed
from .records import DRY, LEADS, NOT_GET, REDIRECTS, REWRITABLE, START, Record, merged
from .round import CHANGED, GONE, NEW, SAMPLE, is_of_trap, is_turn_of_trap, is_unchecked

_SAMPLE_SHARE = 0.025
_SAMPLE_SIZES = 10, 300  # the least and the most, for a site
_RARE = 2  # pages of a shape that a sample would pass by, so that they are simply fetched
_CLOSER_LOOK = 30  # samples of a shape once one of them has changed
_MANY_CHANGED = 0.1  # the share of a shape's sample from which on all of it is fetched
_PROBED_SHAPES = 3  # of a site, the largest; each is asked for a made-up address
_MEMORY = 0.8  # how much of the counts behind rates and trust goes on to the next round
_FORGOTTEN = 0.01  # a count that has faded below this
_KEPT_GONE = 100  # rounds


class Sampling(NamedTuple):
    """By shape."""

    samples: list[int]
    release: list[int]


class Check(NamedTuple):
    """A page that the round asks for by itself."""

    site: str
    key: int
    record: Record
    is_for_spider: bool = False


class Tally(NamedTuple):
    """What a round found on a site, or on all."""

    new: int = 0
    changed: int = 0
    gone: int = 0
    not_fetched: int = 0  # linked, and left for lack of a reason
    sampled: int = 0  # of the shapes of those
    sampled_changed: int = 0
    unchecked: int = 0  # their listing or they themselves gave no answer


def plan_sample(history: History, waiting: Mapping[int, int], drawn: Counter[int]) -> Sampling:
    """`drawn` counts the samples that were asked for, answered or not."""
    sampled, changed = (
        {shape: history.counts[f"this round {name} {shape}"] for shape in waiting}
        for name in ("sampled", "changed")
    )
    if not drawn and not any(sampled.values()):
        total, (least, most) = sum(waiting.values()), _SAMPLE_SIZES
        size = min(max(math.ceil(total * _SAMPLE_SHARE), least), most)
        rare = [shape for shape, count in waiting.items() if count <= _RARE]
        rare = random.sample(rare, min(len(rare), size // _RARE))
        rest = {shape: count for shape, count in waiting.items() if shape not in rare}
        size = min(size, sum(rest.values()))
        return Sampling(random.sample([*rest], size, counts=[*rest.values()]) if rest else [], rare)
    busy = [shape for shape in waiting if changed[shape]]
    release = [s for s in busy if changed[s] > 1 and changed[s] >= _MANY_CHANGED * sampled[s]]
    more = {s: min(_CLOSER_LOOK - max(drawn[s], int(sampled[s])), waiting[s]) for s in busy}
    return Sampling([s for s in busy if s not in release for _ in range(more[s])], release)


def _matters(history: History, record: Record) -> bool:
    return record.is_live and not is_of_trap(history, record)


def _respell(history: History, key_of: Callable[[str], int]) -> bool:
    """Unite the records of one page, where a part of its URL has proved idle. Whether any had."""
    keys: dict[int, int] = {}
    for key, record in history.items():
        if record.flags & REWRITABLE and (plain := key_of(record.url)) != key:
            keys[key], other = plain, history.get(plain)
            history.remove(key)
            record.revision, other.revision = record.fetched, other.fetched
            both = merged(record, other)
            both.born = min(filter(None, [record.born, other.born]), default=0)
            both.changed = max(record.changed, other.changed)
            both.revision = history.get(plain).revision + 1
            history.put(plain, both)
    for key, record in history.items() if keys else ():
        history.put(key, replace(record, parent=keys.get(record.parent, record.parent)))
    return bool(keys)


class _Node(NamedTuple):
    """A live page in the tree of what leads to what."""

    parent: int
    shape: tuple[str, int]  # with its site
    place: int
    matters: bool
    is_left: bool


def _listing_groups(
    pages: Mapping[int, _Node], children: Counter[int], group_of: Callable[[_Node], Hashable]
) -> set[Hashable]:
    """The groups that lead to at least as many pages as they have."""
    surplus, has_list = Counter[Hashable](), set()
    for key, page in pages.items():
        surplus[group_of(page)] += children[key] - page.matters
        if children[key] >= LISTED:
            has_list.add(group_of(page))
    return {group for group in has_list if surplus[group] >= 0}


class Ending:
    def __init__(self, histories: Histories, number: int) -> None:
        self._histories = histories
        self._number = number
        self._asked: set[int] = set()

    def _records(self) -> Iterator[tuple[str, History, int, Record]]:
        for site, history in self._histories.each(self._histories.names()):
            for key, record in history.items():
                yield site, history, key, record

    def to_probe(self) -> Iterator[tuple[str, Record]]:
        """A page of each large shape whose "not found" answer is not known for good."""
        for site, history in self._histories.each(self._histories.names()):
            pages = [
                one for _, one in history.items() if one.is_live and not one.flags & (DRY | NOT_GET)
            ]
            examples = {one.shape: one for one in pages}
            for shape, size in Counter(one.shape for one in pages).most_common(_PROBED_SHAPES):
                if size >= _SAMPLE_SIZES[0] and f"probed {shape}" not in history.notes:
                    yield site, examples[shape]

    def _silent(self) -> set[int]:
        """The listings that were wanted and gave no answer, and those below them."""
        number, found, below = self._number, list[int](), defaultdict[int, list[int]](list)
        for _, _, key, record in self._records():
            if record.flags & LEADS and record.is_live and record.fetched < number:
                (found if record.linked == number else below[record.parent]).append(key)
        for key in found:
            found += below.pop(key, ())
        return set(found)

    def to_check(self) -> list[Check]:
        """Listings first, as they may bring the links to the rest. No page is named twice."""
        number, silent, orphans = self._number, self._silent(), Counter[int]()
        listings, others = [], []
        for site, history, key, record in self._records():
            if record.fetched == number or not record.is_live:
                continue
            orphans[record.parent] += last_listed(record) < number
            if key in self._asked or record.flags & NOT_GET:
                continue
            if not self._is_open(history, key, record, silent):
                continue
            if record.flags & LEADS:
                listings.append(Check(site, key, record))
            # Below a listing that gave no answer, nobody knows what is linked.
            elif record.linked == number or record.parent not in silent:
                others.append(Check(site, key, record, is_for_spider=True))
        # A listing whose pages are linked from others now would only lead along old cursors.
        chosen = [
            one._replace(is_for_spider=one.key in silent or orphans[one.key] >= LISTED)
            for one in listings
        ] or others
        self._asked.update(one.key for one in chosen)
        return chosen

    def _is_open(self, history: History, key: int, record: Record, silent: set[int]) -> bool:
        number = self._number
        if (listed := last_listed(record)) == number or record.flags & START:
            return False
        if not (record.flags & LEADS or _matters(history, record)):
            return is_turn_of_trap(key, number)
        # A page that stays, though nothing links to it, is looked at less and less often.
        is_due = number - record.fetched >= record.fetched - listed
        return bool(is_due or record.missing or key in silent)

    def finish(
        self,
        waiting: Mapping[str, Mapping[int, int]],
        key_of: Callable[[str], int],
        on_gone: Callable[[str], object],
    ) -> Tally:
        """`key_of` gives a URL's key by what is known now of its idle parts."""
        names = self._histories.names()
        for site, history in self._histories.each(names):
            respelled = _respell(history, key_of)
            self._confirm_gone(history, on_gone)
            self._note_traps(history)
            if respelled:  # only a snapshot takes the old keys away
                self._histories.compact(site)
        (leaders, dropped), silent, tallies = self._leaders(), self._silent(), [Tally()]
        for site, history in self._histories.each(names):
            for key in dropped[site] - silent:
                history.remove(key)
            tallies.append(self._tally(history, waiting.get(site, {}), silent))
            self._prepare_next(history, leaders)
            self._histories.compact(site)
        return Tally(*map(sum, zip(*tallies, strict=True)))

    def _confirm_gone(self, history: History, on_gone: Callable[[str], object]) -> None:
        """A site most of whose pages are missing is down, unless it was so last round too,
        and it still has something beyond its start pages.
        """
        live = [(key, record) for key, record in history.items() if record.is_live]
        missing = [(key, record) for key, record in live if record.missing == self._number]
        sampled = sum(
            n for name, n in history.counts.items() if name.startswith("this round sampled")
        )
        lost = history.counts[f"this round missing {SAMPLE}"]
        is_down = (lost >= LISTED and lost > sampled) or len(missing) > max(len(live) / 2, LISTED)
        is_open = any(
            one.fetched == self._number and not (one.missing or one.flags & START)
            for _, one in live
        )
        if is_down and not (is_open and history.notes.get("down") == self._number - 1):
            return history.note("down", self._number)
        for key, record in missing:
            record.gone, record.revision = self._number, record.revision + 1
            history.put(key, record)
            on_gone(record.url)

    def _note_traps(self, history: History) -> None:
        """Shapes whose links the crawl did not follow to their end, and most of which are dry."""
        unfetched, surplus = set(), Counter[int]()
        for _, record in history.items():
            if not record.fetched:
                unfetched.add(record.shape)
            if record.is_live or not record.fetched:
                surplus[record.shape] += -1 if record.is_live and not record.flags & DRY else 1
        for shape, count in surplus.items():
            if shape in unfetched or f"trap {shape}" in history.notes:
                history.note(f"trap {shape}", count > 0)

    def _leaders(self) -> tuple[set[int], defaultdict[str, set[int]]]:
        """The pages that the next round fetches whatever their rows say.

        And by site the listings to forget: those with a query, such as a cursor, that nothing
        links to any more.
        """
        pages: dict[int, _Node] = {}
        children, listed = Counter[int](), Counter[int]()
        for site, history, key, record in self._records():
            if record.is_live:
                matters = _matters(history, record)
                parent = 0 if record.flags & START else record.parent
                is_left = record.linked < self._number and not record.missing and "?" in record.url
                pages[key] = _Node(parent, (site, record.shape), record.place, matters, is_left)
                children[parent] += matters
                listed[parent] += matters and record.parent_score >= LISTS_IT
        # Where listings are spelled like other pages, the place of their links tells them apart.
        by_shape = _listing_groups(pages, listed, lambda one: one.shape)
        by_place = _listing_groups(pages, children, lambda one: (one.shape, one.place))
        leaders: set[int] = set()
        dropped: defaultdict[str, set[int]] = defaultdict(set)
        for key, page in pages.items():
            is_alike = page.shape in by_shape or (page.shape, page.place) in by_place
            if is_alike and page.is_left and page.parent and children[key] < LISTED:
                dropped[page.shape[0]].add(key)
                continue
            # A listing that has nothing of its own, or the page after it, may have tomorrow.
            before = pages.get(page.parent)
            is_next = is_alike and before and before.shape == page.shape and before.matters
            is_listing = is_next or (page.matters and (is_alike or not page.parent))
            above = key if is_listing else page.parent if page.matters else 0
            while above in pages and above not in leaders:
                leaders.add(above)
                above = pages[above].parent
        return leaders, dropped

    def _tally(self, history: History, waiting: Mapping[int, int], silent: set[int]) -> Tally:
        number, found = self._number, Counter[str | None]()
        for key, record in history.items():
            found[change_since(record, number)] += 1
            is_open = self._is_open(history, key, record, silent) and not record.flags & NOT_GET
            found["unchecked"] += record.is_live and (
                record.missing == number
                or is_unchecked(history, record, number)
                or (is_open and record.fetched < number)
            )
        sampled, changed = (
            int(sum(history.counts[f"this round {name} {shape}"] for shape in waiting))
            for name in ("sampled", "changed")
        )
        changes = found[NEW], found[CHANGED], found[GONE]
        return Tally(*changes, sum(waiting.values()), sampled, changed, found["unchecked"])

    def _prepare_next(self, history: History, leaders: set[int]) -> None:
        for key, record in history.items():
            # A POST's body often holds a token, so it may never come again.
            is_over = record.flags & NOT_GET and max(record.linked, record.fetched) < self._number
            if is_over or not record.fetched or 0 < record.gone < self._number - _KEPT_GONE:
                history.remove(key)
                continue
            if record.flags & REDIRECTS:
                continue
            record.flags = record.flags & ~LEADS | LEADS * (key in leaders)
            record.revision += 1
            history.put(key, record)
        for name, count in list(history.counts.items()):
            kept = (
                0 if name.startswith("this round") else 1 if name in ("moved", "stuck") else _MEMORY
            )
            history.count(name, count * (kept - 1) if count >= _FORGOTTEN else -count)


def change_since(record: Record, first: int) -> str | None:
    """What has become of a page in the rounds from `first` on."""
    if record.gone:
        return GONE if record.gone >= first else None
    return NEW if record.born >= first else CHANGED if record.changed >= first else None
