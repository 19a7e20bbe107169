"""`smartdedup changes`."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from .._errors import SettingError, StoreError
from .._settings import values
from .._stores.base import Store
from .._urls.display import shown
from .context import Commands, Context


def register(commands: Commands) -> None:
    parser = commands.add("changes", changes, "crawls/shop --since 7d --json", job=True)
    parser.add_argument("where", nargs="?", metavar="WHERE", help="the same as --store")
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
    from .._rounds.ending import change_since
    from .._rounds.history import Histories

    assert store.journal
    histories = Histories(store.journal, is_exact=False)
    for _, history in histories.each(histories.names()):
        for _, record in history.items():
            if change := change_since(record, first):
                number = record.gone or max(record.born, record.changed)
                yield {"url": shown(record.url), "change": change, "round": number}


def changes(context: Context) -> None:
    """List the pages that the last round found new, changed or gone."""
    from .._rounds.numbering import rounds_of

    with context.store() as store:
        if not (rounds := rounds_of(store)):
            raise StoreError(f"{store.name} has no rounds: crawl with SMART_DEDUP_RECRAWL = True")
        count, first = 0, _first_round(context.options.since, rounds)
        for one in _changes(store, first):
            print(json.dumps(one) if context.options.json else f"{one['change']:8}{one['url']}")
            count += 1
    if "ended" not in rounds[-1]:
        print(f"Round {rounds[-1]['round']} has not ended, so more may follow.", file=sys.stderr)
    elif not count:
        print("No page is new, changed or gone.", file=sys.stderr)
