"""Describe how a run ended, and what it left unfetched. It is written beside the decision log."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._errors import SettingError
from .._learner.audit import Audit
from .._textfiles import read_lines
from .._urls.display import shown
from .log import SUFFIX, LogWriter

VERSION = 2
_SITES_WRITTEN = 200
_FAMILIES_WRITTEN = 20


class Family(NamedTuple):
    """Holds the parked requests of one kind."""

    site: str
    rule: str
    pattern: str
    size: int
    samples: int  # pages of the kind that were fetched
    example: str  # may be empty
    is_doubtful: bool = False  # its pages still differed when the crawl ended


class ParkedSite(NamedTuple):
    name: str
    families: list[Family]
    audit: Audit | None

    @property
    def size(self) -> int:
        return sum(family.size for family in self.families)


class Group(NamedTuple):
    """Holds URLs that went unfetched for one reason."""

    reason: str
    size: int
    example: str = ""


class SiteAudit(NamedTuple):
    site: str
    parked: int
    sampled: int
    bound: float | None
    doubtful: int = 0  # of the parked, those of kinds whose pages still differed


@dataclass
class Outcome:
    """Holds how a run ended. With a stored job, its counts are the whole job's."""

    ending: str | None = None  # Scrapy's `finish_reason`; None while it runs, or once it is killed
    at: float = field(default_factory=time.time)
    job: str = ""  # tells one stored job from another; empty if nothing is stored
    queued: int = 0
    over_quota: int = 0
    parked: int = 0
    walled: int = 0  # parked, as they gave only a login, challenge or error page
    walled_example: str = ""
    failed: list[Group] = field(default_factory=list)
    families: list[Family] = field(default_factory=list)  # the largest first
    audits: list[SiteAudit] = field(default_factory=list)  # likewise
    retry: str = ""  # the command that queues the failed requests again, if they are stored
    allowed: list[str] = field(default_factory=list)  # the entries of SMART_DEDUP_ALLOW
    rounds: list[dict[str, Any]] = field(default_factory=list)  # the last few, the latest first
    allowance: int = 0  # the highest that was set
    new_by_items: list[str] = field(default_factory=list)  # see `NewPages`

    def add_parked(self, sites: Iterable[ParkedSite]) -> None:
        for site in sites:
            walls = [one for one in site.families if one.rule == "wall"]
            self.walled += (walled := sum(one.size for one in walls))
            if walls and not self.walled_example:
                self.walled_example = shown(walls[0].example)
            self.parked += site.size
            others = (one for one in site.families if one.rule != "wall")
            self.families += [one._replace(example=shown(one.example)) for one in others]
            if site.size > walled:
                sampled, bound = (site.audit.sampled, site.audit.bound) if site.audit else (0, None)
                doubtful = sum(one.size for one in site.families if one.is_doubtful)
                size = site.size - walled
                self.audits.append(SiteAudit(site.name, size, sampled, bound, doubtful))
        self.families.sort(key=lambda one: -one.size)


def write_outcome(log: str, outcome: Outcome) -> None:
    """Append a run's record, or raise `OSError` or `SettingError`. A pipe gets none."""
    if not Path(log).is_file():
        return
    if outcome.ending is None and not Path(log).stat().st_size:  # the old log was deleted
        Path(log + SUFFIX).unlink(missing_ok=True)
    short = replace(
        outcome,
        audits=outcome.audits[:_SITES_WRITTEN],
        families=[
            *[one for one in outcome.families if one.is_doubtful][:_FAMILIES_WRITTEN],
            *[one for one in outcome.families if not one.is_doubtful][:_FAMILIES_WRITTEN],
        ],
    )
    writer = LogWriter(log + SUFFIX)
    writer.write({"v": VERSION, **asdict(short)})
    error = writer.flush()
    writer.close()
    if error:
        raise error


def _outcome_in(line: str) -> Outcome:
    fields = json.loads(line)
    if fields["v"] > VERSION:
        raise SettingError(f"has format {fields['v']}: upgrade scrapy-smartdedup")
    outcome = Outcome(**{name: value for name, value in fields.items() if name != "v"})
    outcome.failed = [Group(*one) for one in outcome.failed]
    outcome.families = [Family(*one) for one in outcome.families]
    outcome.audits = [SiteAudit(*one) for one in outcome.audits]
    return outcome


def read_outcomes(log: str) -> Iterator[Outcome]:
    """Yield the runs in order. A line that was cut short is a run that did not end well."""
    path = log + SUFFIX
    for _, line in read_lines(path) if Path(path).is_file() else ():
        outcome = Outcome()
        try:
            with suppress(ValueError, TypeError, KeyError):
                outcome = _outcome_in(line)
        except SettingError as error:
            raise SettingError(f"{path} {error}") from None
        yield outcome


def last_outcome(logs: Iterable[str]) -> Outcome | None:
    """Return the latest word on each job that the logs come from, added up.

    None if there is none.
    """
    by_job: dict[str, Outcome] = {}
    for log in logs:
        for outcome in list(read_outcomes(log))[-1:]:
            job = outcome.job or log
            by_job[job] = max(outcome, by_job.get(job, outcome), key=lambda one: one.at)
    if not by_job:
        return None
    total, *others = by_job.values()
    for other in others:
        total.ending = other.ending if total.ending == "finished" else total.ending
        total.walled_example = total.walled_example or other.walled_example
        total.retry = "; ".join(filter(None, [total.retry, other.retry]))
        for name in ("queued", "over_quota", "parked", "walled", "failed", "families", "audits"):
            setattr(total, name, getattr(total, name) + getattr(other, name))
    total.families.sort(key=lambda one: -one.size)
    return total
