"""Say how far a job is: what each worker publishes, and what `watch` and `status` make of it."""

import json
import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import linear_regression
from typing import Any, NamedTuple

from .._bounded import Bounded
from .._limits import bans
from .._limits.top import OF_JOB, PROGRESS, TOTALS
from .._recrawl.numbering import rounds_of
from .._stores.background import run_steps
from .._stores.base import FAILED, HELD, PARKED, QUEUED, Post, Store
from .._stores.labels import Lane
from .._urls.canonical import Url
from .._urls.display import shown
from .._urls.hosts import site_namer
from .._urls.shapes import telling_pattern

FETCHING, PARKING = "fetched", "parked"
WINDOW = 30  # seconds over which speeds and kinds are taken
_SITES = 50  # that a worker names
_KINDS = 3  # of one site, fetched and again parked
_LONGEST = 200  # characters of a pattern or an example
_TREND_SECONDS = 60
_LEAST_LOOKS = 4


class _Kind(NamedTuple):
    site: str
    what: str  # FETCHING or PARKING
    pattern: str


class _Span(NamedTuple):
    began: float
    kinds: Counter[_Kind]


class _Size(NamedTuple):
    moment: float
    requests: int


class Progress:
    """Counts the kinds of link that one worker has fetched and parked lately."""

    def __init__(self) -> None:
        self._kinds: Counter[_Kind] = Counter()
        self._examples: Bounded[_Kind, str] = Bounded(10_000)
        self._since = time.monotonic()
        self._past: deque[_Span] = deque()

    def add(self, what: str, pattern: str | None, url: Url) -> None:
        self._kinds[kind := _Kind(url.host, what, telling_pattern(pattern, url))] += 1
        self._examples.put(kind, url.text)

    def take(self) -> str:
        """Return the worker's post, in JSON."""
        now = time.monotonic()
        self._past.append(_Span(self._since, self._kinds))
        self._since, self._kinds = now, Counter()
        while len(self._past) > 1 and self._past[0].began < now - WINDOW:
            self._past.popleft()
        return json.dumps(self._recent(max(now - self._past[0].began, 1)))

    def _recent(self, seconds: float) -> dict[str, Any]:
        kinds: Counter[_Kind] = Counter()
        for _, some in self._past:
            kinds.update(some)
        pages: Counter[str] = Counter()
        for (site, what, _), count in kinds.items():
            pages[site] += count * (what == FETCHING)
        speeds = {site: count / seconds for site, count in pages.most_common(_SITES)}
        rows, named = [], Counter[tuple[str, str]]()
        for kind, count in kinds.most_common():
            if kind.site in speeds and named[kind.site, kind.what] < _KINDS:
                named[kind.site, kind.what] += 1
                example = shown(self._examples.get(kind, ""))[:_LONGEST]
                rows.append([kind.site, kind.what, kind.pattern[:_LONGEST], count, example])
        return {"speed": pages.total() / seconds, "sites": speeds, "kinds": rows}


class Kind(NamedTuple):
    what: str
    pattern: str
    urls: int  # in the last `WINDOW` seconds
    example: str


@dataclass
class Figures:
    """Holds the figures of one site, or with no name of the whole job."""

    site: str
    pages: int
    items: int
    queued: int
    parked: int
    failed: int
    pauses: int
    speed: float  # pages a second
    paused_for: float = 0  # seconds; infinite for a ban with no end
    is_given_up: bool = False
    kinds: list[Kind] = field(default_factory=list)


class Look(NamedTuple):
    """Holds a job at one moment."""

    workers: int
    in_progress: int
    over_quota: int
    finished: str | None
    round: int | None
    total: Figures
    sites: list[Figures]


def _waiting(store: Store, kind: str, host: str) -> int:
    start = str(Lane(kind, host)).rstrip()
    ends = " :" if kind == PARKED else " "  # parked lanes are named with their port
    return sum(store.frontier.waiting(start + end) for end in ends)


def _recent(posts: Iterable[str]) -> tuple[float, Counter[str], Mapping[str, list[Kind]]]:
    speed, speeds, counts, examples = 0.0, Counter[str](), Counter[_Kind](), {}
    for post in map(json.loads, posts):
        speed += post["speed"]
        speeds.update(post["sites"])
        for site, what, pattern, count, example in post["kinds"]:
            counts[_Kind(site, what, pattern)] += count
            examples[site, what, pattern] = example
    kinds: defaultdict[str, list[Kind]] = defaultdict(list)
    for (site, what, pattern), count in counts.most_common():
        if sum(one.what == what for one in kinds[site]) < _KINDS:
            kinds[site].append(Kind(what, pattern, count, examples[site, what, pattern]))
    return speed, speeds, kinds


def look_at(store: Store, size: int, only: Iterable[str] = ()) -> Look:
    """Return the job and `size` of its sites. The work grows with `size`, and not with the job."""
    control, frontier = store.control, store.frontier
    workers, job = control.posts("workers"), control.posts("job")
    posts = control.posts(PROGRESS)
    speed, speeds, kinds = _recent(posts[name].value for name in posts if name in workers)
    paused, given_up = bans.Bans(control), control.posts(bans.GIVEN_UP_TABLE)
    run_steps(paused.refreshing())
    site_of = site_namer(job.get("site", Post()).value)
    busiest = [site for site, _ in speeds.most_common()]
    stalled = [*given_up, *paused.sites()][: (size + 1) // 2]
    largest = control.top(f"{PROGRESS} pages", size) if size else {}
    hosts = list(only) or list(dict.fromkeys([*stalled, *busiest, *largest]))[:size]
    pages, items = (control.tallied(f"{PROGRESS} {name}", hosts) for name in ("pages", "items"))
    pauses = control.tallied(f"{PROGRESS} pauses", [*map(site_of, hosts)])
    sites = [
        Figures(
            host,
            pages[host],
            items[host],
            queued=_waiting(store, QUEUED, host),
            parked=_waiting(store, PARKED, host),
            failed=_waiting(store, FAILED, host),
            pauses=pauses[site_of(host)],
            speed=speeds[host],
            paused_for=max(paused.left(host), paused.left(site_of(host))),
            is_given_up=site_of(host) in given_up,
            kinds=sorted(kinds.get(host, []), key=lambda kind: kind.what),
        )
        for host in hosts
    ]
    counts = control.tallied(TOTALS, OF_JOB)
    queued, parked, failed = map(frontier.waiting, (QUEUED, PARKED, FAILED))
    total = Figures(
        "", counts["pages"], counts["items"], queued, parked, failed, counts["pauses"], speed
    )
    finished = job["finished"].value if "finished" in job and not (workers or queued) else None
    number = max((one["round"] for one in rounds_of(store)), default=None)
    leased, held = frontier.leased(), frontier.waiting(HELD)
    return Look(len(workers), leased, held, finished, number, total, sites)


class Trend:
    """Tells whether the queue is shrinking, from its sizes in the last minute."""

    def __init__(self) -> None:
        self._sizes: deque[_Size] = deque()

    def add(self, moment: float, size: int) -> None:
        self._sizes.append(_Size(moment, size))
        while len(self._sizes) > _LEAST_LOOKS and self._sizes[0].moment < moment - _TREND_SECONDS:
            self._sizes.popleft()

    @property
    def change(self) -> float | None:
        """Return requests a second, or None if it is too early to say."""
        if len(self._sizes) < _LEAST_LOOKS:
            return None
        moments, sizes = zip(*self._sizes, strict=True)
        slope = linear_regression(moments, sizes).slope
        return slope if abs(slope) * (moments[-1] - moments[0]) >= 1 else 0

    @property
    def seconds_left(self) -> int | None:
        change = self.change
        return math.ceil(self._sizes[-1].requests / -change) if change and change < 0 else None
