"""Ask a series for pages far ahead, to tell the figures that it has from those that it makes up."""

from collections import Counter
from collections.abc import Callable

from .._bounded import Bounded
from .._pages.dates import without_stamps
from .._pages.page import Page
from .._urls.canonical import Url
from .._urls.dates import is_year, numbers_of, unpacked, with_number
from .._urls.shapes import FAR, pattern_of
from .ledger import Ledger
from .links import DATED, Position
from .mazes import FIRST_TEST
from .noise import Noise
from .reading import Reading

_FAR_YEARS = 70  # later dates than that have nothing real to show
_YEAR_SECONDS = 365 * 86_400
_MAX_SERIES = 1000


def _years_later(number: int, years: int) -> int | None:
    """Return a year, `202006`, `20200630` or a Unix time, so many years later."""
    if not unpacked(number):
        return number + years if is_year(number) else None
    per_year = {6: 100, 8: 10_000, 12: 1000 * _YEAR_SECONDS, 13: 1000 * _YEAR_SECONDS}
    return number + years * per_year.get(len(str(number)), _YEAR_SECONDS)


def _series_of(url: Url) -> str:
    return pattern_of(url).replace("=-#", "=#")


class Series:
    def __init__(self, ledger: Ledger, noise: Noise, parse: Callable[[str], Url]) -> None:
        self._ledger, self._noise, self._parse = ledger, noise, parse
        self._pages: Counter[int] = Counter()  # by the place of their links
        self._first: Bounded[int, set[bytes]] = Bounded(_MAX_SERIES)  # answers that await a second

    def has_real_figures(self, at: Position) -> bool:
        return bool(self._ledger.notes.get(f"real figures {at.place}"))

    def makes_up_figures(self, url: Url) -> bool:
        """Return whether the page is one of a series that does, whichever link led to it."""
        return bool(self._ledger.notes.get(f"made-up figures {_series_of(url)}"))

    def suspect(self, url: Url, parent: Url, at: Position) -> list[Url]:
        """Count a step that had only figures, and return the URLs to ask for, if it is time."""
        self._pages[at.place] += 1
        if len(self._pages) > _MAX_SERIES or self._pages[at.place] not in (FIRST_TEST, 200):
            return []
        numbers = numbers_of(url.target)
        for number, old in zip(numbers, numbers_of(parent.target) + numbers, strict=False):
            if at.role == DATED and _years_later(number, 0):
                goals = [_years_later(number, _FAR_YEARS + n) or 0 for n in (0, 1)]
            elif at.role != DATED and number != old:
                goals = [number + n * FAR * (1 if number > old else -1) for n in (1, 2)]
            else:
                continue
            self._first.pop(at.place, None)
            return [self._parse(url.origin + with_number(url.target, number, n)) for n in goals]
        return []

    def answer(self, at: Position, url: Url, status: int, page: Page) -> None:
        """Take one of the two answers. If both lead on, and differ, the figures are made up."""
        said: set[bytes] = set()
        if status in (401, 403) or page.asks_password:  # it was asked for without a login
            return
        if status < 300 and any(anchor.place == at.place for anchor in page.anchors.values()):
            texts = {
                place: without_stamps(one)
                for place, one in self._noise.without(page.content).items()
            }
            said = set(Reading(url, page, texts, self._ledger.facts, set(), 0).own_undated)
        if (first := self._first.pop(at.place, None)) is None:
            self._first.put(at.place, said)
        else:
            is_real = not (first and said) or first == said
            self._ledger.note(f"real figures {at.place}", is_real)
            self._ledger.note(f"made-up figures {_series_of(url)}", not is_real)
