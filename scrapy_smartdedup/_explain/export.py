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

_Parked = list[tuple[str, Url, Url | None]]  # each with its callback and its parent
_SUBJECTS = 8


def _is_safe(trait: str, record: Record, subjects: int) -> bool:
    """The first page of a kind brings the words of its frame, so one good page is allowed: if the
    trait is a view of many pages, and not the name of one.
    """
    allowed = int("?" in trait and subjects >= _SUBJECTS)
    is_proven = record.tried - record.good >= (VIEW_PATIENCE if "?" in trait else PATIENCE)
    return is_proven and record.good <= allowed and not record.spared and trait == printable(trait)


def _choose(site: str, records: Mapping[str, Record], parked: _Parked) -> Iterator[Rule]:
    """The widest safe trait of each parked URL."""
    subjects: defaultdict[str, set[str]] = defaultdict(set)
    inherited: dict[str, set[str]] = {}
    candidates = []
    for callback, url, parent in parked:
        traits = [trait for trait in shape_of(url).traits if callback + trait in records]
        candidates.append((callback, traits))
        if parent:
            if parent.text not in inherited:
                inherited[parent.text] = set(shape_of(parent).traits)
            for trait in set(traits) - inherited[parent.text]:
                subjects[callback + trait].add(parent.text)
    sizes: Counter[tuple[str, str]] = Counter()
    for callback, traits in candidates:
        for trait in reversed(traits):
            name = callback + trait
            if _is_safe(trait, records[name], len(subjects[name])):
                sizes[callback, trait] += 1
                break
    for (callback, trait), size in sizes.most_common():
        record = records[callback + trait]
        remark = f"{record.tried - record.good} of {record.tried} pages were dry; {size} parked"
        yield Rule(site, "park", callback, trait, remark)


def from_store(store: Store, config: Config) -> Iterator[Rule]:
    parser = CachedParser(config.aliases())
    evidence = Evidence(parser, store.journal)
    by_site: defaultdict[str, _Parked] = defaultdict(list)
    for lane in store.frontier.lanes(PARKED):
        for entry in store.frontier.scan(lane):
            if not (one := Label.parse(entry.label)).wall:
                parent = parser.parse(one.parent) if one.parent else None
                by_site[Lane.parse(lane).host].append((one.callback, parser.parse(one.url), parent))
    for site in sorted(by_site):
        yield from _choose(site, evidence.sites[site].ledger.records, by_site[site])


def with_earlier(found: Iterable[Rule], earlier: Iterable[Rule]) -> list[Rule]:
    """A crawl learns nothing about what its rules have parked, so those rules are kept."""
    rules = {rule[:4]: rule for rule in (*earlier, *found)}
    return sorted(rules.values(), key=lambda rule: rule.site)


def _callback_in(pattern: str | None) -> str:
    return pattern.partition(" ")[0] + " " if pattern and pattern.startswith("[") else ""


def from_log(entries: Iterable[Entry], config: Config) -> Iterator[Rule]:
    parse = CachedParser(config.aliases()).parse
    fetched: dict[str, tuple[str, str, str | None]] = {}
    parked: dict[str, tuple[str, str | None]] = {}
    for entry in entries:
        url, callback = entry["url"], _callback_in(entry["pattern"])
        parked.pop(url, None)
        if entry["action"] == "park" and entry["rule"] in ("barren", "deferred", "rules"):
            parked[url] = callback, entry["referer"]
            if entry.get("dry_run"):
                fetched[url] = (
                    callback,
                    "fruitful" if entry.get("news") else "dry",
                    entry["referer"],
                )
        elif entry["action"] == "keep":
            fetched[url] = callback, entry["rule"], entry["referer"]
    plain = {
        address
        for address in fetched
        if len((url := parse(address)).pairs) <= (url.origin + url.path not in fetched)
    }
    guides = {fetched[one][2] for one in plain if fetched[one][1] in ("fruitful", "distinct")}
    ledgers: defaultdict[str, Ledger] = defaultdict(Ledger)
    steps = {
        "fruitful": "good",
        "distinct": "spared",
        "dry": "dry",
        "slight": "dry",
        "http_error": "dry",
    }
    for address, (callback, verdict, _) in fetched.items():
        url, step = parse(address), steps.get(verdict)
        if address in guides or (step == "good" and address in plain):
            step = "spared"
        for trait in shape_of(url).traits if step and url.host else ():
            ledgers[url.netloc].step(str(step), callback + trait, int(step == "dry"))
    by_site: defaultdict[str, _Parked] = defaultdict(list)
    for address, (callback, referer) in parked.items():
        if (url := parse(address)).host:
            by_site[url.netloc].append((callback, url, parse(referer) if referer else None))
    for site in sorted(by_site):
        yield from _choose(site, ledgers[site].records, by_site[site])
