"""Know a login or challenge page where a real one was expected, and when to ask again."""

from __future__ import annotations

from collections.abc import Sequence

from .._text import noise
from .._text.reading import Page
from .._urls.canonical import Url
from .links import Link
from .novelty import Novelty
from .survey import Survey

ROUNDS = 5  # of probes at a wall that nothing gets past, 1, 2, 4 and 8 seconds apart
_VARIETY = 4  # such pages with text of their own, after which the form is part of every page
_STANDING = "wall"  # the note that no page has been fruitful since the last wall


def _looks_like_wall(url: Url, page: Page, status: int) -> bool:
    if status in (401, 403):
        return True
    if status >= 300:
        return status < 400 and noise.sounds_like_wall(url.path.lower().encode())
    return page.is_short and (page.asks_password or any(map(noise.sounds_like_wall, page.clauses)))


class Walls:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._ledger = survey.ledger
        self._round = 0
        self._due = 0.0

    @property
    def is_probed(self) -> bool:
        """A request that meets the wall again now was a probe, and deserves another try."""
        return self._round > 0

    def is_one(self, url: Url, page: Page, status: int, found: Novelty) -> bool:
        if not _looks_like_wall(url, page, status):
            return False
        if status >= 300:
            return True
        variety = self._ledger.notes.get("walls", 0)
        if found.news and variety < _VARIETY:
            self._ledger.step("note", "walls", variety + 1)
        if found.news and self._leads_on(url, page):
            return False
        is_own = found.news or found.own_numbers or (found.rare and found.differences)
        return not (found.details or found.labels >= _VARIETY or (is_own and variety >= _VARIETY))

    def _leads_on(self, url: Url, page: Page) -> bool:
        """A wall has no link to the next page."""
        survey = self._survey
        family = survey.shape(url).family
        linked = (survey.follow(url, target) for target, _ in page.links[:200])
        return any(one and one != url and survey.shape(one).family == family for one in linked)

    def met(self) -> None:
        if _STANDING not in self._ledger.notes:
            self._ledger.step("note", _STANDING, True)

    def passed(self) -> None:
        self._ledger.forget(_STANDING)
        self._round = 0

    def to_try(self, walled: Sequence[Link], now: float) -> tuple[list[int], float]:
        """Which links to fetch again now, and if none, how many seconds to wait for some."""
        survey, ledger = self._survey, self._ledger
        once_good, chosen = [], []
        for at, link in enumerate(walled):
            kind = survey.kind(link)
            tries = f"wall {link.callback}{kind}"
            if survey.is_proven(link):
                once_good.append(at)
            elif ledger.record(tries).probes <= survey.record(link, kind).good:
                ledger.step("probe", tries)  # each good page earns one more, until it is proven
                chosen.append(at)
        if _STANDING not in ledger.notes:
            return chosen + once_good, 0
        if chosen or not once_good or self._round >= ROUNDS:
            return chosen, 0
        if self._round and now < self._due:
            return [], self._due - now
        self._due = now + 2**self._round
        self._round += 1
        return once_good[: 2**self._round], 0
