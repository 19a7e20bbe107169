"""Run `smartdedup why`, `report` and `rules`."""

import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

from .._errors import SettingError
from .._learner.rule_files import read_rules, write_rules
from .._reporting import export
from .._reporting.digest import Digest
from .._reporting.files import replace_file
from .._reporting.log import SUFFIX, Entry, read_log
from .._reporting.outcome import last_outcome, read_outcomes
from .._reporting.report import write_report
from .._reporting.why import clue_to, from_log, from_store, in_doubt
from .._settings.config import Config
from .._stores.base import Store
from .._stores.description import settings_of
from .._urls.matchers import url_matcher
from .context import Commands, Context


def register(commands: Commands) -> None:
    asking = commands.add("why", why, "https://shop.example/item/7 --log decisions.jsonl", job=True)
    asking.add_argument("url", metavar="URL")
    reporting = commands.add("report", report, "worker-*.jsonl -o report.html", table=False)
    exporting = commands.add("rules", rules, "decisions.jsonl -o shop.rules", table=False, job=True)
    exporting.add_argument("--regex", action="store_true", help="print `LinkExtractor(deny=...)`")
    for parser in (asking, reporting, exporting):
        what = "decision logs" + ("" if parser is reporting else ", a job folder or a Redis URL")
        parser.add_argument(
            "sources", nargs="*", metavar="SOURCE", help=f"{what} (default: the project's)"
        )
        parser.add_argument("--log", action="append", default=[], help="a decision log")
    reporting.add_argument("-o", "--output", help="default: SMART_DEDUP_REPORT, or report.html")
    exporting.add_argument("-o", "--output", help="default: standard output")


def _sources(context: Context) -> tuple[list[str], str | None]:
    """Return logs, or else the address of a store."""
    options = context.options
    given = [*options.sources, *options.log]
    given = [one for one in given if one.removesuffix(SUFFIX) not in {*given} - {one}]  # by a glob
    stores = [source for source in given if "://" in source or Path(source).is_dir()]
    if store := getattr(options, "store", None) or next(iter(stores), None):
        if {*given} - {store}:
            raise SettingError("name either decision logs or one job, and not both")
        return [], store
    if logs := given or [context.in_project(log) for log in [context.config.log] if log]:
        return logs, None
    if context.project_store:
        return [], context.project_store
    raise SettingError(
        "name a decision log (SMART_DEDUP_LOG writes one), a job folder or a Redis URL"
    )


def _entries(logs: list[str], clue: str = "", warnings: list[str] | None = None) -> Iterator[Entry]:
    warnings = [] if warnings is None else warnings
    for log in logs:
        yield from read_log(log, warnings, clue)
    for warning in warnings:
        print(f"smartdedup: {warning}", file=sys.stderr)


def _output(path: str, logs: list[str]) -> Path:
    if (output := Path(path)).resolve() in {Path(log).resolve() for log in logs}:
        raise SettingError(f"{path} is the log itself: name another output")
    return output


def _config_of(store: Store, context: Context) -> Config:
    deny = (*context.config.deny, *map(url_matcher, store.control.posts("deny")))
    return dataclasses.replace(context.config, deny=deny, **settings_of(store.shape))


def why(context: Context) -> None:
    """Say why a URL was or was not fetched, and what would let it through."""
    url = context.options.url
    if "://" not in url:
        raise SettingError(f"give the whole URL, with its scheme; got {url!r}")
    logs, address = _sources(context)
    if address:
        with context.store(address) as store:
            answer = from_store(url, store, _config_of(store, context))
    else:
        tears: list[str] = []
        answer = from_log(url, _entries(logs, clue_to(url, context.config), tears), context.config)
        answer = in_doubt(answer, last_outcome(logs), is_torn=bool(tears))
    record = answer._asdict()
    if not context.options.json:
        record["status"] = answer.status.replace("_", " ")
        option, remedy = record.pop("option"), record.pop("remedy")
        record["to_let_it_through"] = option or remedy
        if option:
            record["or_in_settings.py"] = remedy
    context.show_record(record)


def report(context: Context) -> None:
    """Write the HTML report from the decision logs of one or more workers."""
    logs, _ = _sources(context)
    if not logs:
        raise SettingError("a report needs a decision log: set SMART_DEDUP_LOG for the crawl")
    output = _output(context.options.output or context.config.report or "report.html", logs)
    digest = Digest()
    for entry in _entries(logs):
        digest.add(entry)
    write_report(digest, last_outcome(logs), str(output))
    print(f"Wrote {output}")


def rules(context: Context) -> None:
    """Export what adaptive mode learned, for SMART_DEDUP_RULES or a LinkExtractor."""
    logs, address = _sources(context)
    if address:
        with context.store(address) as store:
            found = list(export.from_store(store, _config_of(store, context)))
    else:
        tears: list[str] = []
        runs = [run for log in logs for run in read_outcomes(log)]
        found = list(export.from_log(_entries(logs, "", tears), runs, context.config))
        if tears or any(not run.ending for run in runs[-1:]):
            print("smartdedup: the log is not whole, so check these rules", file=sys.stderr)
    output = _output(context.options.output, logs) if context.options.output else None
    for file in (context.config.rules, None if context.options.regex else output):
        if file and Path(file).is_file() and Path(file).stat().st_size:
            found = export.with_earlier(found, read_rules(str(file)))
    lines = export.link_extractor(found) if context.options.regex else write_rules(found)
    text = "".join(line + "\n" for line in lines)
    if output:
        replace_file(output, text)
        print(f"Wrote {len(found)} rules to {output}")
    else:
        print(text, end="")
