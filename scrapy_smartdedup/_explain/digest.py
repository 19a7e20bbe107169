"""Boil any number of decisions down to what a report shows, in bounded memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from .log import Entry

MAX_SITES = 200
MAX_ROWS = 2000  # patterns of one site
EXAMPLES = 3
_POINTS = 400
OTHERS = "(others)"
NEWS = ("fruitful", "slight")


@dataclass(slots=True)
class Row:
    pattern: str
    rule: str  # empty for pages that were fetched
    count: int = 0
    fruitful: int = 0
    figure: int | None = None
    examples: list[str] = field(default_factory=list)


def site_of(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].partition("?")[0].rpartition("@")[2].lower()


def any_page(pattern: str) -> str:
    """A view of one page, `/wiki/Oak?rev=*`, as that view of all: `/wiki/*?rev=*`."""
    path, mark, query = pattern.partition("?")
    folder, _, leaf = path.rpartition("/")
    is_page = bool(mark and leaf) and "/" in folder and "#" not in leaf
    return f"{folder}/*?{query}" if is_page else pattern


class Digest:
    def __init__(self) -> None:
        self.sites: dict[str, dict[tuple[str, str], Row]] = {}
        self.fetched = 0
        self.fruitful = 0
        self.duplicates = 0
        self.is_dry_run = False
        self.curve: list[tuple[int, int]] = [(0, 0)]  # pages fetched, and how many brought news
        self._stride = 1
        self._parked: dict[int, Row] = {}  # so that a release can be taken off the right row

    def _row(self, url: str, pattern: str, rule: str) -> Row:
        site = site_of(url)
        if site not in self.sites and len(self.sites) >= MAX_SITES:
            site = pattern = OTHERS
        rows = self.sites.setdefault(site, {})
        if (pattern, rule) not in rows:
            pattern = pattern if len(rows) < MAX_ROWS else OTHERS
            rows.setdefault((pattern, rule), Row(pattern, rule))
        return rows[pattern, rule]

    def add(self, entry: Entry) -> None:
        action, url = entry["action"], entry["url"]
        if self._parked and (earlier := self._parked.pop(hash(url), None)):
            earlier.count -= 1
            if url in earlier.examples:
                earlier.examples.remove(url)
        if action == "release":
            return
        is_rehearsed = bool(entry.get("dry_run"))
        if entry["rule"] == "duplicate" and not is_rehearsed:
            self.duplicates += 1
            return
        pattern = "" if entry["rule"] == "repeat" else entry["pattern"] or ""
        pattern = any_page(pattern) if action == "keep" else pattern
        row = self._row(url, pattern, "" if action == "keep" else entry["rule"])
        row.count += 1
        row.figure = entry["figure"]
        if len(row.examples) < EXAMPLES:
            row.examples.append(url)
        if is_rehearsed or action == "keep":
            self.is_dry_run |= is_rehearsed
            is_news = bool(entry.get("news")) if is_rehearsed else entry["rule"] in NEWS
            row.fruitful += is_news
            self._count_page(is_news)
        elif action == "park":
            self._parked[hash(url)] = row

    def _count_page(self, is_news: bool) -> None:
        self.fetched += 1
        self.fruitful += is_news
        if self.fetched % self._stride == 0:
            self.curve.append((self.fetched, self.fruitful))
            if len(self.curve) > _POINTS:
                self.curve, self._stride = self.curve[::2], self._stride * 2

    def spared(self) -> Counter[str]:
        reasons: Counter[str] = Counter()
        for rows in self.sites.values():
            for row in rows.values():
                if row.rule:
                    reasons[row.rule] += row.count
        return +reasons
