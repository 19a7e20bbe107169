"""Run `smartdedup watch`, and give the same figures in the format of Prometheus."""

from __future__ import annotations

import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from .._errors import StoreDown
from .._reporting.advice import counted, described
from .._reporting.progress import WINDOW, Figures, Look, Trend, look_at
from .._settings import values
from .._urls.display import printable
from .context import Commands, Context, table_of
from .steering import site_named

if TYPE_CHECKING:
    from rich.console import RenderableType


_GRACE = 5  # seconds to wait for a first worker, as the crawl may be starting just now
_COLUMNS = ("pages", "items", "queued", "parked", "failed", "pauses")
_METRICS = {
    "pages": ("pages_total", "Pages fetched"),
    "items": ("items_total", "Items scraped"),
    "pauses": ("pauses_total", "Times that a site's refusal paused it"),
    "queued": ("queued", "Requests that wait for their turn"),
    "parked": ("parked", "Requests that are parked"),
    "failed": ("failed", "Requests that failed for good, and are stored"),
    "speed": ("pages_per_second", "Pages fetched a second, lately"),
}


def register(commands: Commands) -> None:
    parser = commands.add("watch", watch, "crawls/shop", job=True)
    parser.add_argument("where", nargs="?", metavar="WHERE", help="the same as --store")
    parser.add_argument("-n", type=int, default=10, metavar="SITES", help="default: 10")
    parser.add_argument("--site", action="append", default=[], help="show only this host")
    parser.add_argument("--every", default="2s", metavar="TIME", help="default: 2s")
    parser.add_argument("--once", action="store_true", help="look once, and end")


def watch(context: Context) -> None:
    """Follow a running job, over all its workers, until it ends."""
    from rich.console import Console
    from rich.live import Live

    options, trend, console = context.options, Trend(), Console()
    every = values.named("--every", values.duration, options.every)
    is_drawn = sys.stdout.isatty() and not (options.json or console.is_dumb_terminal)
    patience = time.monotonic() + _GRACE
    drawing = Live(console=console, auto_refresh=False) if is_drawn else nullcontext()
    with context.store() as store, drawing as live:
        while True:
            try:
                look = look_at(store, max(options.n, 0), map(site_named, options.site))
            except StoreDown as error:
                if options.once:
                    raise
                print(f"smartdedup: {printable(str(error))}. Trying again", file=sys.stderr)
                time.sleep(every)
                continue
            trend.add(time.monotonic(), look.total.queued + look.in_progress)
            if live:
                live.update(_view(store.name, look, trend, console.height), refresh=True)
            else:
                print(*([_as_json(look, trend)] if options.json else _lines(look, trend)), sep="\n")
                sys.stdout.flush()
            patience = 0 if look.workers or look.finished else patience
            if options.once or (not look.workers and time.monotonic() > patience):
                return
            time.sleep(every)


def _time(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{math.ceil(seconds)} s"


def outlook(look: Look, trend: Trend) -> str:
    left, change = look.total.queued + look.in_progress, trend.change
    if look.finished:
        what = f"Round {look.round}" if look.round else "The job"
        return f"{what} finished on {look.finished}."
    if not look.workers:
        return f"No worker is running. The queue holds {counted(left, 'request')}."
    start = (
        f"{counted(look.workers, 'worker')} running{f' round {look.round}' if look.round else ''}."
    )
    if not left:
        return f"{start} The queue is empty for the moment."
    if change is None:
        return f"{start} It is too early to say whether the queue is shrinking."
    if trend.seconds_left is None:
        how = f"growing by {change * 60:,.0f} a minute" if change else "steady"
        return f"{start} The queue is {how}, so the end cannot be estimated yet."
    return (
        f"{start} The queue is shrinking by {-change * 60:,.0f} a minute, "
        f"and would be empty in about {_time(trend.seconds_left)}."
    ) + " Then comes the audit." * bool(look.total.parked)


def _state(site: Figures) -> str:
    if site.is_given_up:
        return "given up"
    if site.paused_for == math.inf:
        return "banned"
    return f"paused for {_time(site.paused_for)}" if site.paused_for else ""


def _rows(look: Look) -> list[dict[str, Any]]:
    is_alone = len(look.sites) == 1 and look.sites[0].pages == look.total.pages
    return [
        {
            "site": one.site or "all sites",
            **{name: getattr(one, name) for name in _COLUMNS},
            "pages/min": round(one.speed * 60),
            "": _state(one),
        }
        for one in (look.sites if is_alone else [*look.sites, look.total])
    ]


def _lines(look: Look, trend: Trend) -> Iterator[str]:
    now = time.strftime("%H:%M:%S")
    yield f"{now} {outlook(look, trend)}"
    for row in _rows(look):
        site, state = row.pop("site"), row.pop("")
        figures = ", ".join(filter(None, [*(f"{name} {n}" for name, n in row.items()), state]))
        yield printable(f"{now} {site}: {figures}")
    for one in look.sites:
        for what, pattern, count, example in one.kinds:
            words = f"lately {what} {count} like {described(pattern)}, such as {example}"
            yield printable(f"{now} {one.site}: {words}")


def _view(name: str, look: Look, trend: Trend, height: int) -> RenderableType:
    from rich.console import Group
    from rich.text import Text

    rows = _rows(look)
    parts: list[RenderableType] = [
        Text(printable(name), "bold"),
        Text(outlook(look, trend) + "\n"),
        table_of(rows),
    ]
    kinds = [
        {
            f"last {WINDOW} s": kind.what,
            "URLs": kind.urls,
            "pattern": described(kind.pattern),
            "example": kind.example.partition("://")[2],
        }
        for site in look.sites
        for kind in site.kinds
    ]
    if kinds := kinds[: max(height - len(rows) - 8, 0)]:
        parts += [Text(), table_of(kinds, is_cut=True)]
    return Group(*parts)


def _as_json(look: Look, trend: Trend) -> str:
    def plain(one: Figures) -> dict[str, Any]:
        left = None if one.paused_for == math.inf else math.ceil(one.paused_for)
        kinds = [kind._asdict() for kind in one.kinds]
        return {**asdict(one), "paused_for": left, "kinds": kinds}

    return json.dumps(
        {
            **look._asdict(),
            "total": {name: getattr(look.total, name) for name in _METRICS},
            "sites": [*map(plain, look.sites)],
            "queue_change": trend.change,
            "seconds_left": trend.seconds_left,
        }
    )


def for_prometheus(look: Look, crawl: str) -> str:
    """Format a job's figures. Prometheus keeps the label `job` for itself, so ours is `crawl`."""
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    def family(name: str, words: str, rows: dict[str, float], *, by_site: bool = False) -> Any:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        metric = kind(f"smartdedup_{name}", words, labels=["crawl", "site"][: 1 + by_site])
        for site, value in rows.items():
            metric.add_metric([printable(crawl), printable(site)], value)
        return metric

    def by_site(field: str) -> dict[str, float]:
        return {site.site: getattr(site, field) for site in look.sites}

    families = [
        family("workers", "Workers that are running", {"": look.workers}),
        family("in_progress", "Requests that workers have taken", {"": look.in_progress}),
        family("over_quota", "Requests that wait for a higher quota", {"": look.over_quota}),
        family("round", "The number of the round, or 0", {"": look.round or 0}),
        family("finished", "1 if the job has finished", {"": bool(look.finished)}),
        family("site_paused_seconds", "Of a pause or ban", by_site("paused_for"), by_site=True),
        family("site_given_up", "1 if it is given up", by_site("is_given_up"), by_site=True),
    ]
    for field, (name, words) in _METRICS.items():
        families.append(family(name, words, {"": getattr(look.total, field)}))
        families.append(family(f"site_{name}", words, by_site(field), by_site=True))
    return generate_latest(SimpleNamespace(collect=lambda: families)).decode()
