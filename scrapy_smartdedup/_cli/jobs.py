"""Run `smartdedup status`, `retry` and `reset`."""

from contextlib import closing
from pathlib import Path

from .._errors import StoreError
from .._learner.kinds import BLOCKED
from .._reporting.advice import counted
from .._reporting.progress import look_at
from .._stores.base import FAILED, PARKED, Store
from .._stores.labels import RELEASED, RETRIED, Lane
from .._stores.opening import is_redis, wipe
from .._stores.sqlite.store import FolderStore
from .context import Commands, Context
from .watching import for_prometheus

_LABELS = {"leased": "in progress", "held": "over quota"}  # for people; JSON keeps its names


def register(commands: Commands) -> None:
    showing = commands.add("status", status, "redis://localhost:6379", job=True)
    showing.add_argument("--prometheus", action="store_true", help="print what `watch` shows")
    showing.add_argument("-n", type=int, default=20, metavar="SITES", help="for that; default: 20")
    wiping = commands.add("reset", reset, "crawls/shop", table=False, job=True)
    wiping.add_argument("--force", action="store_true", help="even if workers seem to be running")
    retrying = commands.add("retry", retry, "crawls/shop", table=False, job=True)
    for parser in (showing, retrying, wiping):
        parser.add_argument("where", nargs="?", metavar="WHERE", help="the same as --store")


def status(context: Context) -> None:
    """Show a job's totals, workers and memory."""
    with context.store() as store:
        if context.options.prometheus:
            name = store.job or Path(store.name).resolve().name
            print(for_prometheus(look_at(store, max(context.options.n, 0)), name), end="")
            return
        look, seen = look_at(store, 0), len(store.seen)
        record = {
            "store": store.name,
            "mode": store.shape["mode"],
            "round": look.round,
            "seen": seen,
            "kept": max(seen - look.total.parked - look.over_quota, 0),
            "fetched": look.total.pages,
            "items": look.total.items,
            "queued": look.total.queued,
            "leased": look.in_progress,
            "parked": look.total.parked,
            "held": look.over_quota,
            "failed": look.total.failed,
            "workers": look.workers,
            "memory_bytes": store.size(),
            "finished": look.finished,
        }
    if not context.options.json:
        record = {_LABELS.get(name, name): n for name, n in record.items() if name != "kept"}
    context.show_record(record)


def retry(context: Context) -> None:
    """Queue the requests that failed for good, for the job's next run."""
    with context.store() as store:
        if store.is_shared:
            count = _queue_failed(store)
        else:  # only the holder of a folder's lock may write its queue
            with closing(FolderStore(Path(context.address), store.shape)) as locked:
                count = _queue_failed(locked)
    print(
        f"Queued {counted(count, 'request')} again. Run the crawl to go on."
        if count
        else "No request has failed."
    )


def _queue_failed(store: Store) -> int:
    """Queue the failed requests again.

    Those that met a login, challenge or 503 page to the end have failed too.
    """

    count = 0
    for name, size in {**store.frontier.lanes(FAILED), **store.frontier.lanes(PARKED)}.items():
        lane = Lane.parse(name)
        if lane.kind == FAILED or lane.slot == str(BLOCKED):
            flag = RETRIED if lane.kind == FAILED else RELEASED
            store.frontier.move_lane(name, str(lane.as_queued(flag)))
            count += size
    store.commit()
    return count


def reset(context: Context) -> None:
    """Delete all that a job has seen, queued and learned."""
    if is_redis(context.address) and not context.options.force:
        try:
            with context.store() as store:
                workers = len(store.control.posts("workers"))
        except StoreError:
            workers = 0  # a damaged job can be reset too
        if workers:
            raise StoreError(
                f"{workers} workers were running this job within the last ten seconds. "
                "Stop them and try again, or use --force"
            )
    wipe(context.address, context.job)
    print("The job is reset.")
