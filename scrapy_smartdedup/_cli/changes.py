"""Run `smartdedup changes` and `items`."""

import csv
import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from .._errors import SettingError, StoreError
from .._recrawl.ending import change_since
from .._recrawl.history import Histories
from .._recrawl.numbering import rounds_of
from .._recrawl.table import ItemTable
from .._settings import values
from .._stores.base import Store
from .._urls.display import printable, shown
from .context import Commands, Context

_NUMBER = re.compile(r"[-+][\d.,]+").fullmatch


def register(commands: Commands) -> None:
    parser = commands.add("changes", changes, "crawls/shop --since 7d --json", job=True)
    parser.add_argument(
        "--items", action="store_true", help="list items, with their changed fields"
    )
    table = commands.add("items", items, "crawls/shop --csv > shop.csv", table=False, job=True)
    table.add_argument("--csv", action="store_true", help="print CSV in place of JSON Lines")
    for one in (parser, table):
        one.add_argument("where", nargs="?", metavar="WHERE", help="the same as --store")
    parser.add_argument(
        "--since",
        metavar="WHEN",
        help="from which round on: its number, a date such as 2026-05-17, or an age such as 7d",
    )


def _moment(since: str) -> float:
    with suppress(ValueError):
        return datetime.fromisoformat(since.replace("Z", "+00:00")).timestamp()
    with suppress(ValueError):
        return time.time() - values.duration(since)
    raise SettingError(
        "--since must be a round's number, a date such as 2026-05-17, or an age such as 7d; "
        f"got {since!r}"
    )


def _first_round(since: str | None, rounds: list[dict[str, Any]]) -> int:
    last: int = rounds[-1]["round"]
    if since is None:
        return last
    if since.isdecimal():
        if not 1 <= int(since) <= last:
            raise SettingError(f"--since: the job has the rounds 1 to {last}; got {since}")
        return int(since)
    moment = _moment(since)
    return next((one["round"] for one in rounds if one.get("ended", moment) >= moment), last + 1)


def _changes(store: Store, first: int) -> Iterator[dict[str, Any]]:
    assert store.journal
    histories = Histories(store.journal, is_exact=False)
    for _, history in histories.each(histories.names()):
        for _, record in history.items():
            if change := change_since(record, first):
                number = record.gone or max(record.born, record.changed)
                yield {"url": shown(record.url), "change": change, "round": number}


def _as_json(value: Any) -> str:
    """Write dates, decimals and nested items as Scrapy's feeds do."""
    from scrapy.utils.serialize import ScrapyJSONEncoder

    class Encoder(ScrapyJSONEncoder):
        def default(self, o: Any) -> Any:
            try:
                return super().default(o)
            except TypeError:
                return o.decode(errors="replace") if isinstance(o, bytes) else str(o)

    text = Encoder(ensure_ascii=False, skipkeys=True).encode(value)
    return text.encode(errors="backslashreplace").decode()


def _item_lines(store: Store, first: int, *, is_json: bool) -> Iterator[str]:
    assert store.blobs
    for one in ItemTable(store.blobs).changes(first):
        if is_json:
            yield _as_json(one._replace(url=shown(one.url))._asdict())
            continue
        yield printable(f"{one.change:8}{_as_json(one.key) if one.key else shown(one.url)}")
        for name, both in one.fields.items():
            yield printable(f"{'':8}{name}: {_as_json(both['old'])} -> {_as_json(both['new'])}")


def _cell(value: Any) -> Any:
    """Keep a spreadsheet from taking a site's text for a formula."""
    if value is None or isinstance(value, int | float | Decimal):
        return value
    text = value if isinstance(value, str) else _as_json(value).strip('"')
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER(text)
    return "'" * is_formula + text


def items(context: Context) -> None:
    """Print the job's current items, as they left the pipelines."""
    sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")  # type: ignore[union-attr]
    with context.store() as store:
        assert store.blobs
        table, is_empty = ItemTable(store.blobs), True
        write: Callable[[dict[str, Any]], object] = lambda item: print(_as_json(item))  # noqa: E731
        if context.options.csv:
            names = {name: None for one in table.current() for name in one.fields or ()}
            rows = csv.writer(sys.stdout)
            rows.writerows([map(_cell, names)] * bool(names))
            write = lambda item: rows.writerow(_cell(item.get(name)) for name in names)  # noqa: E731
        for one in table.current():
            write(one.fields or {})
            is_empty = False
    if is_empty:
        print("The job holds no items. It keeps them with SMART_DEDUP_RECRAWL.", file=sys.stderr)


def changes(context: Context) -> None:
    """List the pages or items that the last round found new, changed or gone."""
    with context.store() as store:
        if not (rounds := rounds_of(store)):
            raise StoreError(f"{store.name} has no rounds: crawl with SMART_DEDUP_RECRAWL = True")
        count, first = 0, _first_round(context.options.since, rounds)
        is_json, what = context.options.json, "item" if context.options.items else "page"
        pages = (
            json.dumps(one) if is_json else f"{one['change']:8}{one['url']}"
            for one in _changes(store, first)
        )
        for line in _item_lines(store, first, is_json=is_json) if what == "item" else pages:
            print(line)
            count += 1
    if "ended" not in rounds[-1]:
        print(f"Round {rounds[-1]['round']} has not ended, so more may follow.", file=sys.stderr)
    elif not count:
        print(f"No {what} is new, changed or gone.", file=sys.stderr)
