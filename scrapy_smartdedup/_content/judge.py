"""Decide from the records of a link's traits whether it is still worth fetching.

`docs/adaptive.md` explains the model, and what each rule protects.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from zlib import crc32

from .._decision import PARK, Decision
from .._urls.canonical import Url
from .ledger import Record
from .links import Link
from .survey import CROWD, Survey

# Dry pages in a row before a trait is barren, for a link that...
LONG_PATIENCE = 30  # is plain, and listed under a name or number of its own
PATIENCE = 10
VIEW_PATIENCE = 4  # only adds parameters to a page
CROWD_PATIENCE = 1  # adds several, on a site where that has seldom been worth it
EARNED = 0.25  # patience that each good page adds
_HEARINGS = "hearings"
_HEARD_FROM = 8  # parked links of a kind that was never tried


def is_barren(record: Record, patience: int) -> bool:
    return record.streak >= patience + min(EARNED * record.good, LONG_PATIENCE)


class Judge:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ledger = survey.ledger

    def rank(self, url: Url) -> int:
        """Lower goes first, so that the plain page is the one to bring the text."""
        survey = self._survey
        shape, level = survey.shape(url), survey.level(url)
        is_known = not (shape.ids or survey.fresh_names(url))
        may_be_own = level == 0 or (level == 1 and not (shape.short or survey.has_bare_page(url)))
        if may_be_own and not is_known and survey.is_titled(url):
            return 0
        return 1 + 2 * min(level, 8) + is_known

    def objection(self, link: Link, *, may_defer: bool = False) -> Decision | None:
        survey = self._survey
        if not self._ledger.has_dry:
            return None
        shape, level = survey.shape(link.url), survey.level(link.url)
        crowd = survey.record(link, CROWD)
        is_crowded = level > 1 and crowd.tried > LONG_PATIENCE + 2 * crowd.good
        patience = CROWD_PATIENCE if is_crowded else VIEW_PATIENCE if level else PATIENCE
        objection = self._barren(link, shape.tiers, patience)
        respelled = shape.short and self._barren(link, [[survey.respellings(link)]], PATIENCE)
        if respelled and survey.is_respelled(link.url) and survey.verdict(link.url) is None:
            return respelled
        objection = objection or self._as_stray(link)
        if objection is None and level and may_defer:
            objection = self._doubt(link)
        if objection is None or survey.verdict(link.url) is not None:
            return None
        link = survey.sponsored(link)
        if survey.may_walk(link):
            return None
        if level <= 1 and survey.is_listed(link):
            if level:
                return self._barren(link, shape.tiers, PATIENCE)
            # /event/edit/3 says nothing about /event/3.
            return self._barren(link, [shape.own[:1]] if shape.ids else shape.tiers, LONG_PATIENCE)
        if level > 1 and survey.is_titled_item(link):
            # An item's own page may need several parameters, and look like the views beside it.
            return self._barren(link, [[survey.titled_items(link)]], VIEW_PATIENCE) and objection
        return objection

    def _as_stray(self, link: Link) -> Decision | None:
        survey = self._survey
        barren = self._barren(link, [[survey.strays(link)]], LONG_PATIENCE)
        return barren if barren and survey.is_stray(survey.sponsored(link)) else None

    def _barren(self, link: Link, tiers: Sequence[Sequence[str]], patience: int) -> Decision | None:
        """The most specific tier with an opinion decides."""
        records, callback = self._ledger.records, link.callback
        for tier in tiers:
            is_promising = False
            for trait in tier:
                if record := records.get(callback + trait):
                    if is_barren(record, patience):
                        return Decision(PARK, "barren", callback + trait, int(record.streak))
                    if record.streak < 2 * record.good - 1:
                        is_promising |= record.good > 1 or trait in self._survey.shape(link.url).own
            if is_promising:
                return None
        return None

    def _doubt(self, link: Link) -> Decision | None:
        """A view whose parameter has often been dry waits until the plain pages are done."""
        for trait in self._survey.shape(link.url).tiers[-1]:
            record = self._survey.record(link, trait)
            if (dry := record.tried - record.good) >= max(VIEW_PATIENCE, record.good / 4):
                return Decision(PARK, "deferred", link.callback + trait, dry)
        return None

    def probes(self, parked: Sequence[tuple[Link, Decision]], stride: int = 1) -> list[int]:
        """Which to fetch anyway: for each barren trait, a number logarithmic in its links."""
        blamed: defaultdict[str, list[int]] = defaultdict(list)
        for at, (link, why) in enumerate(parked):
            blamed[self._widest(link, why.pattern or "")].append(at)
        chosen = set()
        for trait, members in blamed.items():
            probes = self._ledger.record(trait).probes
            if probes < (len(members) * (stride if len(members) > 4 else 1)).bit_length() // 2:
                chosen.add(min(members, key=lambda at: self._draw(parked[at][0], probes)))
                self._ledger.step("probe", trait)
        return sorted(self._with_hearings([link for link, _ in parked], chosen))

    def _widest(self, link: Link, blamed: str) -> str:
        """Kinds that were never good share their probes; one that once was has its own."""
        if self._ledger.record(blamed).good < 2:
            for trait in reversed(self._survey.shape(link.url).traits):
                if is_barren(self._survey.record(link, trait), VIEW_PATIENCE):
                    return link.callback + trait
        return blamed

    def _draw(self, link: Link, round_: int) -> tuple[int, int]:
        return len(link.url.pairs), crc32(f"{round_}{link.url.target}".encode(errors="replace"))

    def _with_hearings(self, parked: Sequence[Link], chosen: set[int]) -> set[int]:
        """A kind of page that is parked only for its relatives' sake is tried once."""
        untried: defaultdict[str, list[int]] = defaultdict(list)
        for at, link in enumerate(parked):
            if len(link.url.pairs) <= 2:
                for trait in self._survey.shape(link.url).traits:
                    is_kind = not link.url.pairs or trait.endswith("&**")
                    if is_kind and link.callback + trait not in self._ledger.records:
                        untried[link.callback + trait].append(at)
        for trait, members in sorted(untried.items(), key=lambda group: -len(group[1])):
            is_affordable = self._ledger.record(_HEARINGS).probes < len(parked).bit_length()
            if is_affordable and len(members) >= _HEARD_FROM and chosen.isdisjoint(members):
                chosen.add(members[len(members) // 2])
                self._ledger.step("probe", trait)
                self._ledger.step("probe", _HEARINGS)
        return chosen
