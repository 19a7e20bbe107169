"""Write the progress line and the closing summary."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._settings.config import Config
from .._urls.display import printable, shown
from .advice import counted, described
from .findings import Finding, findings
from .outcome import Group, Outcome

Stats = Mapping[str, Any]
Lines = Iterator[tuple[int, str]]  # each with its log level

UNANSWERED = ("failed", "ignored")  # rules of `keep` under which nothing was fetched
_LONGEST_EXAMPLE = 200
_LIMITS = {
    "unread/too_large": "pages were too large to read, so nothing was learned from them",
    "unread/too_deep": "pages were nested too deep to read, so nothing was learned from them",
    "unread/cut_short": "pages had more text or links than are read, and were taken to be new",
    "exact/url": "malformed or overlong URLs were compared by their exact text",
    "exact/body": "request bodies could not be read, and were compared by their exact bytes",
    "exact/parameters": "requests had more parameters than are read",
    "queue/unserializable": "requests could not be stored, and waited in memory only",
    "queue/unreadable": "stored requests could not be loaded, and stay in the job",
    "forgotten_sites": "times, what was learned about a site was forgotten to save memory",
}


def under(stats: Stats, folder: str) -> Counter[str]:
    start = f"smartdedup/{folder}/"
    return Counter({name[len(start) :]: n for name, n in stats.items() if name.startswith(start)})


def _fetched(stats: Stats) -> int:
    kept = under(stats, "keep")
    answered = kept.total() - sum(kept[rule] for rule in UNANSWERED)
    return answered + under(stats, "dry_run")["would_skip"]


def progress_line(stats: Stats, dry_pages: Mapping[str, int]) -> str:
    dropped, parked, released = (under(stats, action) for action in ("drop", "park", "release"))
    waiting = max(parked.total() - released.total(), 0)
    line = (
        f"Smart dedup: fetched {_fetched(stats):,}, parked {waiting:,}, "
        f"dropped {dropped.total():,} ({dropped['duplicate']:,} as duplicates)"
    )
    if dry_pages:
        pattern = max(dry_pages, key=dry_pages.__getitem__)
        pages = counted(dry_pages[pattern], "page")
        line += f"; {pages} like {printable(described(pattern))} brought nothing new"
    return line


def summary_lines(
    config: Config, stats: Stats, dropped: Sequence[Group], outcome: Outcome
) -> Lines:
    reasons = {
        "duplicate": stats.get("smartdedup/drop/duplicate", 0),
        **{group.reason: group.size for group in dropped},
        "parked": outcome.parked - outcome.walled,
        "behind a login or error page": outcome.walled,
    }
    why = ", ".join(f"{count:,} {rule}" for rule, count in reasons.items() if count)
    skipped = sum(reasons.values())
    line = f"Smart dedup ({config.mode}): fetched {_fetched(stats):,}, skipped {skipped:,}"
    yield logging.INFO, f"{line} ({why})" if why else line
    if config.dry_run:
        would = under(stats, "dry_run")
        yield (
            logging.INFO,
            f"Dry run: {config.mode} mode would have skipped {would['would_skip']:,} of these "
            f"pages, of which {would['would_miss']:,} brought new content or items",
        )
    for finding in findings(outcome, dropped):
        level = logging.WARNING if finding.is_loss else logging.INFO
        yield level, "\n".join(map(printable, _lines_of(finding)))
    for name, words in _LIMITS.items():
        if count := stats.get(f"smartdedup/{name}"):
            level = logging.WARNING if name.startswith("queue") else logging.INFO
            yield level, f"{count:,} {words}"


def _lines_of(finding: Finding) -> Iterator[str]:
    """Format a finding. What is to be typed ends its line, so that it can be copied."""
    if finding.text:
        yield finding.text + (":" if any(one.reason for one in finding.details) else ".")
    for reason, size, example in finding.details:
        url = shown(example)[:_LONGEST_EXAMPLE]
        if reason:
            yield f"  {size:>6,}  {reason}{f', such as {url}' if url else ''}"
        elif url:
            yield f"  For example: {url}"
    if finding.advice:
        end = f": {finding.to_type}" if finding.to_type else "."
        yield "  " * bool(finding.text) + finding.advice + end
