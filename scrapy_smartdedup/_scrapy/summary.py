"""The progress line and the closing summary."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from .._explain.advice import allow_line
from .._urls.display import printable, shown
from .parking import Family
from .runtime import Runtime

_SHOWN = 5
_LARGE = 100  # parked URLs
_FEW = 10  # times fewer samples than that
_LIMITS = {
    "unread/too_large": "pages were too large to read, and count as no evidence",
    "unread/too_deep": "pages were nested too deep to read, and count as no evidence",
    "unread/cut_short": "pages had more clauses or links than are read",
    "exact/url": "malformed or overlong URLs were judged by their exact text",
    "exact/body": "request bodies could not be read, and were judged by their exact bytes",
    "exact/parameters": "requests had more parameters than are read",
    "queue/unserializable": "requests could not be stored, and waited in memory only",
    "queue/unreadable": "stored requests could not be loaded, and stay in the store",
    "forgotten_sites": "times, what was learned about a site was forgotten to save memory",
}


def _stat(runtime: Runtime, name: str) -> int:
    return int(runtime.herald.stats.get_value("smartdedup/" + name, 0))


def _total(runtime: Runtime, action: str) -> int:
    stats = runtime.herald.stats.get_stats()
    return sum(n for name, n in stats.items() if name.startswith(f"smartdedup/{action}/"))


def progress_line(runtime: Runtime) -> str:
    parked = max(_total(runtime, "park") - _total(runtime, "release"), 0)
    line = f"Kept {_total(runtime, 'keep')}, skipped {_total(runtime, 'drop')}, parked {parked}"
    if waste := runtime.herald.waste:
        pattern = max(waste, key=waste.__getitem__)
        line += f"; costing most: {printable(pattern)} ({waste[pattern]} dry pages)"
    return line


def summary_lines(runtime: Runtime, parked: Sequence[Family]) -> Iterator[tuple[int, str]]:
    herald = runtime.herald
    if forgotten := sum(learners.forgotten for learners in runtime.learners):
        herald.count("forgotten_sites", forgotten)
    total = sum(family.size for family in parked)
    herald.stats.set_value("smartdedup/parked", total)
    reasons = {"duplicate": _stat(runtime, "drop/duplicate"), **dict(herald.skipped.most_common())}
    why = ", ".join(f"{count} {rule}" for rule, count in reasons.items() if count)
    fetched = herald.stats.get_value("downloader/response_count", 0)
    line = (
        f"Smart dedup ({runtime.config.mode}): fetched {fetched}, skipped {sum(reasons.values())}"
    )
    line += f" ({why})" if why else ""
    yield logging.INFO, f"{line}, parked {total}" if total else line
    if runtime.config.dry_run:
        skipped, missed = (_stat(runtime, f"dry_run/would_{verb}") for verb in ("skip", "miss"))
        yield (
            logging.INFO,
            f"Dry run: {runtime.config.mode} mode would have skipped {skipped} of these pages, "
            f"of which {missed} brought new content or items",
        )
    if parked:
        yield from _parked_lines(parked, total)
    for name, words in _LIMITS.items():
        if count := _stat(runtime, name):
            yield logging.WARNING if name.startswith("queue") else logging.INFO, f"{count} {words}"


def _parked_lines(parked: Sequence[Family], total: int) -> Iterator[tuple[int, str]]:
    def named(family: Family) -> str:
        return printable(f"{family.size} under {family.site} {family.pattern}")

    others = f", and {len(parked) - _SHOWN} more patterns" if len(parked) > _SHOWN else ""
    yield (
        logging.INFO,
        f"{total} URLs stayed parked: {', '.join(map(named, parked[:_SHOWN]))}{others}",
    )
    yield (
        logging.INFO,
        "To let them through, use SMART_DEDUP_MODE = 'simple', or for the first pattern: "
        + allow_line(parked[0].site, parked[0].pattern, shown(parked[0].example)),
    )
    thin = [f for f in parked if f.size >= _LARGE and 0 < _FEW * f.samples <= f.size]
    if thin:
        families = ", ".join(f"{named(f)} on {f.samples} samples" for f in thin[:_SHOWN])
        yield logging.WARNING, f"Large families were parked on few samples: {families}"
    if walled := sum(family.size for family in parked if family.rule == "wall"):
        yield logging.WARNING, f"{walled} URLs gave only a login, challenge or 503 page"
