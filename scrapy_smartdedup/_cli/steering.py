"""Steer a running crawl: `smartdedup top`, `ban`, `unban`, `deny` and `allow`."""

import math
import time
from functools import partial

from .._errors import SettingError
from .._limits import bans
from .._limits.top import METRICS, hour_of, top_rows
from .._settings import values
from .._urls.canonical import UrlParser
from .context import Commands, Context


def register(commands: Commands) -> None:
    listing = commands.add("top", top, "--store redis://localhost:6379 -n 5", job=True)
    listing.add_argument("where", nargs="?", metavar="WHERE", help="the same as --store")
    listing.add_argument("-n", type=int, default=20, metavar="ROWS", help="default: 20")
    listing.add_argument("--by", choices=METRICS, default="requests", help="default: requests")
    listing.add_argument("--hour", help="in UTC, such as 2026-05-17T09 (default: this hour)")
    banning = commands.add("ban", ban, "shop.example --for 1h --store crawls/shop", job=True)
    banning.add_argument("site", nargs="?", metavar="SITE", help="without one, list the bans")
    banning.add_argument("--for", dest="duration", metavar="TIME", help="default: until `unban`")
    lifting = commands.add(
        "unban", unban, "shop.example --store crawls/shop", table=False, job=True
    )
    lifting.add_argument("site", metavar="SITE")
    for name, handler in (("deny", deny), ("allow", allow)):
        parser = commands.add(name, handler, "'[?&]sort=' --store crawls/shop", job=True)
        parser.add_argument(
            "regex",
            nargs="?",
            metavar="PATTERN",
            help="short, or a regex; without one, print the list",
        )
        parser.add_argument("--remove", action="store_true", help="take it off the list")


def top(context: Context) -> None:
    """Show the hour's busiest sites, or a guarded site's busiest clients."""
    options = context.options
    hour = options.hour or hour_of(time.time())
    with context.store() as store:
        rows = top_rows(store.control, hour, max(options.n, 0), options.by)
    context.show_table(rows, f"Nothing was counted in the hour {hour}.")


def site_named(given: str) -> str:
    # A key of `Guard` need not be a host.
    return UrlParser().parse(given if "://" in given else f"http://{given}").host or given


def ban(context: Context) -> None:
    """Pause a site and the hosts under it, for all workers."""
    options = context.options
    seconds = values.named("--for", values.duration, options.duration) if options.duration else None
    with context.store() as store:
        if options.site:
            store.control.post(bans.TABLE, site_named(options.site), bans.BY_OPERATOR, seconds)
        rows = [
            {"site": site, "reason": reason, "seconds_left": left and math.ceil(left)}
            for site, (reason, left) in sorted(store.control.posts(bans.TABLE).items())
        ]
        rows += [
            {"site": site, "reason": "given up", "seconds_left": None}
            for site in sorted(store.control.posts(bans.GIVEN_UP_TABLE))
        ]
    context.show_table(rows, "No site is banned.")


def unban(context: Context) -> None:
    """Lift a site's ban or pause, or try again a site that was given up."""
    site = site_named(context.options.site)
    with context.store() as store:
        was_banned, was_given_up = (
            store.control.remove(table, site) for table in (bans.TABLE, bans.GIVEN_UP_TABLE)
        )
        is_running = bool(store.control.posts("workers"))
    if was_given_up:
        print(f"{site} is tried again {'now' if is_running else 'in the next run'}.")
    elif was_banned:
        print(f"{site} is no longer banned.")
    else:
        raise SettingError(f"{site} is not banned, paused or given up")


def _edit(context: Context, table: str) -> None:
    options = context.options
    with context.store() as store:
        if options.remove:
            if not store.control.remove(table, options.regex or ""):
                raise SettingError(f"{options.regex!r} is not on the job's {table} list")
        elif options.regex:
            read = partial(values.regex, is_generous=table == "allow")
            store.control.post(table, values.named("PATTERN", read, options.regex).pattern, "")
        rows = [{table: regex} for regex in sorted(store.control.posts(table))]
    context.show_table(rows, f"The job's {table} list is empty.")


def deny(context: Context) -> None:
    """Drop the URLs that match, queued ones too."""
    _edit(context, "deny")


def allow(context: Context) -> None:
    """Never park the URLs that match, and queue those that are parked."""
    _edit(context, "allow")
