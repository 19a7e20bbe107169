"""An endless diary and a faceted search, to be linked from the start page of a finite site."""

from __future__ import annotations

import calendar
from datetime import date, timedelta
from urllib.parse import parse_qsl, urlencode
from zlib import crc32

from realsites import finite
from realsites.prose import Prose

_FIRST_DAY = date(2024, 6, 1)


def _links(name: str, rows: list[tuple[str, object]]) -> str:
    cells = "".join(f'<li><a href="{target}">{label}</a></li>' for target, label in rows)
    return f'<ul class="{name}">{cells}</ul>'


class WithJunk(dict[str, str]):
    """The site's own pages, which answers for the junk too. No record is only behind that.

    The seed picks whether the search lists records, and whether it does so in the site's markup.
    """

    def __init__(self, pages: dict[str, str], seed: int) -> None:
        prose = Prose(seed + 77)
        ways = _links("tools", [(f"/diary/{_FIRST_DAY}", "Diary"), ("/search", "Search")])
        super().__init__({**pages, "/": pages["/"].replace("</nav>", ways + "</nav>")})
        self._frame = pages["/"].partition("<main")[0], pages["/"].partition("</main>")[2]
        self._facets = {prose.token(): [prose.token() for _ in range(6)] for _ in range(6)}
        self._records = sorted(finite.records(pages))[: (0, 20, 200)[seed % 3]]
        self._markup = ("results", "rows")[seed // 3 % 2]

    def get(self, target: str, default: None = None) -> str | None:
        path, _, query = target.partition("?")
        if path == "/search":
            return self._page(self._search(dict(parse_qsl(query))))
        if path.startswith("/diary/"):
            return self._page(self._day(date.fromisoformat(path[7:])))
        return super().get(target)

    def _page(self, body: str) -> str:
        return f'{self._frame[0]}<main class="index">{body}</main>{self._frame[1]}'

    def _day(self, day: date) -> str:
        arrows = [(f"/diary/{day + timedelta(n)}", ("", "Later", "Earlier")[n]) for n in (-1, 1)]
        name = f"{calendar.day_name[day.weekday()]}, {day.day} {day:%B %Y}"
        return f"<h1>{name}</h1><p>Nothing is planned.</p>{_links('pager', arrows)}"

    def _search(self, chosen: dict[str, str]) -> str:
        found = [
            target
            for target in self._records
            if all(crc32(f"{target}{value}".encode()) % 4 for value in chosen.values())
        ]
        filters = [
            ("/search?" + urlencode(sorted({**chosen, name: value}.items())), value)
            for name, values in self._facets.items()
            for value in values
        ]
        results = _links(self._markup, [(target, "View") for target in found[:10]])
        return f"<h1>Search</h1><p>{len(found)} results</p>{_links('facets', filters)}{results}"
