"""Take up what a stored job left waiting."""

from collections.abc import Callable

from ..._limits.quotas import Quotas
from ..._reporting.advice import command
from ..._settings.config import Config
from ..._stores.base import HELD, PARKED, QUEUED, Store
from ..._stores.labels import Lane
from ..events.alerts import logger
from .queue import RequestQueue


def _waiting(store: Store) -> int:
    return store.frontier.waiting(QUEUED) + store.frontier.leased()


def _may_release(config: Config, store: Store) -> bool:
    """Return whether this run may fetch what a finished one left parked, as its summary advised."""
    judged_by = store.control.posted("job", "allowance").value
    is_judged_anew = config.mode != "adaptive" or judged_by != repr(config.allowance)
    lets_through = is_judged_anew or config.allow or store.control.posts("allow")
    return bool(lets_through and store.frontier.waiting(PARKED))


def is_fresh(store: Store) -> bool:
    """Return whether no run has fetched anything for this job."""
    return not (len(store.seen) or _waiting(store) or "finished" in store.control.posts("job"))


def is_resumed(config: Config, store: Store) -> bool:
    """Return whether this run goes on with an earlier one, so that its feeds must be added to."""
    if config.recrawl:
        return bool(len(store.seen))
    return store.is_durable and not is_fresh(store)


def resume(
    config: Config, store: Store, queue: RequestQueue, quotas: Quotas, site_of: Callable[[str], str]
) -> None:
    held = queue.lanes(HELD)
    freed = [name for name in held if quotas.check(site_of(Lane.parse(name).host)) is None]
    finished = not _may_release(config, store) and store.control.posted("job", "finished").value
    waiting = _waiting(store) + sum(held[name] for name in freed)
    for name in freed:  # after all reading, as a full Redis is then down until it has room
        queue.move_lane(name, Lane.parse(name)._replace(kind=QUEUED))
    if waiting:
        logger.info("Resuming crawl (%d requests scheduled)", waiting)
    elif finished and not config.revisit_after:
        logger.warning(
            "The job in %s already finished on %s, and what it has seen is not fetched again. "
            "To fetch what has changed, set SMART_DEDUP_RECRAWL. To start over, run: %s",
            store.name,
            finished,
            command("reset", store),
        )
