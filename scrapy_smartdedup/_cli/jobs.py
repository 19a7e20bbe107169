"""`smartdedup status` and `smartdedup reset`."""

from __future__ import annotations

from collections import Counter

from .._errors import StoreError
from .._stores.base import HELD, PARKED, QUEUED
from .context import Commands, Context


def register(commands: Commands) -> None:
    showing = commands.add("status", status, "redis://localhost:6379", job=True)
    wiping = commands.add("reset", reset, "crawls/shop", table=False, job=True)
    wiping.add_argument("--force", action="store_true", help="even if workers seem to be running")
    for parser in (showing, wiping):
        parser.add_argument("where", nargs="?", metavar="WHERE", help="the same as --store")


def status(context: Context) -> None:
    """Show a job's totals, workers and memory."""
    with context.store() as store:
        waiting: Counter[str] = Counter()
        for lane, size in store.frontier.lanes().items():
            waiting[lane[0]] += size
        seen = len(store.seen)
        context.show_record(
            {
                "store": store.name,
                "mode": store.shape["mode"],
                "seen": seen,
                "kept": max(seen - waiting[PARKED] - waiting[HELD], 0),
                "queued": waiting[QUEUED],
                "leased": store.frontier.leased(),
                "parked": waiting[PARKED],
                "held": waiting[HELD],
                "workers": len(store.board.posts("workers")),
                "memory_bytes": store.size(),
                "finished": store.board.posts("job").get("finished", [None])[0],
            }
        )


def reset(context: Context) -> None:
    """Delete all that a job has seen, queued and learned."""
    from .._stores.opening import is_redis, wipe

    if is_redis(context.address) and not context.options.force:
        try:
            with context.store() as store:
                workers = len(store.board.posts("workers"))
        except StoreError:
            workers = 0  # a damaged job can be reset too
        if workers:
            raise StoreError(
                f"{workers} workers were running this job within the last ten seconds. "
                "Stop them and try again, or use --force"
            )
    wipe(context.address, context.job)
    print("The job is reset.")
