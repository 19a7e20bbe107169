"""Boil decisions down to what a report shows. Only a hash is kept for each URL."""

from collections import Counter
from dataclasses import dataclass, field

from .._urls.canonical import UrlParser
from .._urls.shapes import any_page, telling_pattern
from . import tree
from .log import Entry
from .outcome import Family, Group, Outcome, ParkedSite

MAX_SITES = 200
MAX_ROWS = 2000  # patterns of one site
EXAMPLES = 3
_POINTS = 400
NOT_THERE = (404, 410)  # an answer, and no failure
OTHERS = "(others)"
NEWS = ("fruitful", "distinct")
_parse = UrlParser().parse


@dataclass(slots=True)
class Row:
    pattern: str  # of a failure, its cause
    rule: str  # empty for pages that were fetched
    state: str
    count: int = 0
    fruitful: int = 0
    figure: int | None = None
    examples: list[str] = field(default_factory=list)


def site_of(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].partition("?")[0].rpartition("@")[2].lower()


def _key(url: str) -> int:
    """Hash a URL.

    Equal for all spellings, as a URL may be parked under one and fetched under another.
    """
    return hash(_parse(url).text)


def _sorted_into(entry: Entry) -> tuple[str, str, str]:
    """Return the pattern, rule and state of the entry's row."""
    rule, pattern = entry["rule"], entry["pattern"] or ""
    if entry["action"] == "park":
        return pattern, rule, tree.PARKED
    if entry["action"] == "drop":
        return "" if rule == "repeat" else pattern, rule, tree.DROPPED
    if rule == "http_error" and entry["figure"] not in NOT_THERE:
        return f"HTTP {entry['figure']}", "failed", tree.FAILED
    if rule == "failed":
        return pattern, rule, tree.FAILED
    if rule == "ignored":
        return "", rule, tree.DROPPED
    if rule == "experiment":
        return tree.EXPERIMENTS, "", tree.FETCHED
    return any_page(telling_pattern(pattern, _parse(entry["url"]))), "", tree.FETCHED


class Digest:
    def __init__(self) -> None:
        self.sites: dict[str, dict[tuple[str, str], Row]] = {}
        self.forest = tree.Forest()
        self.fetched = 0
        self.fruitful = 0
        self.duplicates = 0
        self.is_dry_run = False
        self.curve: list[tuple[int, int]] = [(0, 0)]  # pages fetched, and how many were new
        self._stride = 1
        self._waiting: dict[int, tuple[Row, tree.Node]] = {}  # parked or failed, until fetched
        self._fetched: set[int] = set()  # one worker's log may fetch what the next one's parks

    def _row(self, site: str, pattern: str, rule: str, state: str) -> Row:
        rows = self.sites.setdefault(site, {})
        if (pattern, rule) not in rows:
            pattern = pattern if len(rows) < MAX_ROWS and site != OTHERS else OTHERS
            rows.setdefault((pattern, rule), Row(pattern, rule, state))
        return rows[pattern, rule]

    def _forget_waiting(self, key: int) -> None:
        if earlier := self._waiting.pop(key, None):
            row, leaf = earlier
            row.count -= 1
            leaf.own[row.state] -= 1
            row.examples = [url for url in row.examples if _key(url) != key]

    def add(self, entry: Entry) -> None:
        action, rule, url = entry["action"], entry["rule"], entry["url"]
        is_dry_run = bool(entry.get("dry_run"))
        if rule == "duplicate" and not is_dry_run:
            self.duplicates += 1
            return
        key = _key(url)
        if rule != "experiment":
            self._forget_waiting(key)
        pattern, reason, state = _sorted_into(entry)
        is_waiting = state in (tree.PARKED, tree.FAILED) and not is_dry_run
        if action == "release" or (is_waiting and rule != "wall" and key in self._fetched):
            return
        site = site_of(url)
        site = site if site in self.sites or len(self.sites) < MAX_SITES else OTHERS
        row = self._row(site, pattern, reason, state)
        leaf = self.forest.leaf(site, url, is_experiment=rule == "experiment")
        row.count += 1
        row.figure = entry["figure"]
        if len(row.examples) < EXAMPLES and url not in row.examples:
            row.examples.append(url)
        is_news = bool(entry.get("news")) if is_dry_run else rule in NEWS
        leaf.own[tree.NEW if is_news and not is_dry_run else state] += 1
        if is_waiting:
            self._waiting[key] = row, leaf
        elif is_dry_run or state == tree.FETCHED:
            self.is_dry_run |= is_dry_run
            if rule != "experiment":  # a link to the same address can still be parked
                self._fetched.add(key)
            row.fruitful += is_news
            self._count_page(is_news)

    def _count_page(self, is_news: bool) -> None:
        self.fetched += 1
        self.fruitful += is_news
        if self.fetched % self._stride == 0:
            self.curve.append((self.fetched, self.fruitful))
            if len(self.curve) > _POINTS:
                self.curve, self._stride = self.curve[::2], self._stride * 2

    def groups(self, state: str) -> list[Group]:
        """Return the URLs by rule, or for failures by cause, the largest group first."""
        sizes: Counter[str] = Counter()
        examples: dict[str, str] = {}
        for row in (row for rows in self.sites.values() for row in rows.values()):
            if row.state == state and row.count:
                sizes[reason := row.pattern if state == tree.FAILED else row.rule] += row.count
                examples[reason] = examples.get(reason) or "".join(row.examples[:1])
        return [Group(reason, size, examples[reason]) for reason, size in sizes.most_common()]

    def outcome(self) -> Outcome:
        """Return what decisions alone can tell, where no run has left its own record."""
        outcome = Outcome(failed=self.groups(tree.FAILED))
        for site, rows in self.sites.items():
            families = [
                Family(site, row.rule, row.pattern, row.count, 0, "".join(row.examples[:1]))
                for row in rows.values()
                if row.state == tree.PARKED and row.count and not self.is_dry_run
            ]
            outcome.add_parked([ParkedSite(site, families, None)])
        outcome.audits.clear()
        return outcome
