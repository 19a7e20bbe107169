"""Choose, from a log or a job, the traits that the next crawl can skip without learning them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from .._content.evidence import Evidence
from .._content.judge import PATIENCE, VIEW_PATIENCE
from .._content.ledger import Ledger, Record
from .._content.rules import Rule
from .._content.shapes import shape_of
from .._settings.config import Config
from .._stores.base import PARKED, Store
from .._stores.labels import Label, Lane
from .._urls.cache import CachedParser
from .._urls.canonical import Url
from .._urls.display import printable
from .log import Entry

_Parked = list[tuple[str, Url]]  # each with its callback


def _is_safe(trait: str, record: Record) -> bool:
    """The first page of any kind brings the words of its frame, so one good page is allowed."""
    dry = record.tried - record.good
    return (
        record.good <= 1
        and not record.spared
        and dry >= (VIEW_PATIENCE if "?" in trait else PATIENCE)
    )


def _choose(site: str, records: Mapping[str, Record], parked: _Parked) -> Iterator[Rule]:
    """The widest safe trait of each parked URL. A walk's dry steps are no reason for a rule."""
    sizes: Counter[tuple[str, str]] = Counter()
    for callback, url in parked:
        for trait in reversed(shape_of(url).traits):
            if _is_safe(trait, records.get(callback + trait, Record())) and trait == printable(
                trait
            ):
                sizes[callback, trait] += 1
                break
    for (callback, trait), size in sizes.most_common():
        record = records[callback + trait]
        remark = (
            f"{record.tried - record.good} of {record.tried} pages were dry; {size} stayed parked"
        )
        yield Rule(site, "park", callback, trait, remark)


def from_store(store: Store, config: Config) -> Iterator[Rule]:
    parser = CachedParser(config.aliases())
    evidence = Evidence(parser, store.journal)
    for lane in sorted(store.frontier.lanes(PARKED)):
        site = Lane.parse(lane).host
        labels = [Label.parse(entry.label) for entry in store.frontier.scan(lane)]
        parked = [
            (label.callback, parser.parse(label.url)) for label in labels if not label.is_walled
        ]
        yield from _choose(site, evidence.sites[site].ledger.records, parked)


def _callback_in(pattern: str | None) -> str:
    return pattern.partition(" ")[0] + " " if pattern and pattern.startswith("[") else ""


def from_log(entries: Iterable[Entry], config: Config) -> Iterator[Rule]:
    parse = CachedParser(config.aliases()).parse
    fetched: dict[str, tuple[str, str, str | None]] = {}
    parked: dict[str, str] = {}
    for entry in entries:
        url, callback = entry["url"], _callback_in(entry["pattern"])
        parked.pop(url, None)
        if entry["action"] == "park" and entry["rule"] in ("barren", "rules"):
            parked[url] = callback
            if entry.get("dry_run"):
                fetched[url] = (
                    callback,
                    "fruitful" if entry.get("news") else "dry",
                    entry["referer"],
                )
        elif entry["action"] == "keep":
            fetched[url] = callback, entry["rule"], entry["referer"]
    guides = {
        referer for _, verdict, referer in fetched.values() if verdict in ("fruitful", "distinct")
    }
    ledgers: defaultdict[str, Ledger] = defaultdict(Ledger)
    steps = {"fruitful": "good", "distinct": "spared", "dry": "dry", "slight": "dry"}
    for address, (callback, verdict, _) in fetched.items():
        if step := "good" if address in guides else steps.get(verdict):
            for trait in shape_of(url := parse(address)).traits if parse(address).host else ():
                ledgers[url.netloc].step(step, callback + trait, 1)
    by_site: defaultdict[str, _Parked] = defaultdict(list)
    for address, callback in parked.items():
        if (url := parse(address)).host:
            by_site[url.netloc].append((callback, url))
    for site in sorted(by_site):
        yield from _choose(site, ledgers[site].records, by_site[site])
