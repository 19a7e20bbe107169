"""Define the hooks of a rule. A rule answers, and only the scheduler acts."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple

from .._stores.background import Steps
from .._stores.labels import Lane
from .candidate import Candidate, Reply
from .context import Context
from .decision import Decision

# The components that ask `on_enqueue`. Each can be installed without the other.
TRAPS = "TrapMiddleware"
FILTER = "SmartDupeFilter"


class Hold(NamedTuple):
    """Keeps a request from the downloader. With no lane and no wait, it leaves the queue."""

    decision: Decision | None = None  # announced, unless the request only waits
    lane: Lane | None = None
    wait: float = 0  # seconds
    stop_reason: str = ""  # a stored job does not wait that long, and ends with this reason


class Idle(NamedTuple):
    parked: Mapping[str, int]  # by lane
    hosts: Collection[str] | None = None  # those that have run out of work, if others have not
    spider_idles: int = 0  # how often a `LetSpiderIdle` has been taken


class Rule:
    """Answers any of these hooks. Requests go down the list of rules, and the rest comes up."""

    components: ClassVar[Collection[str]] = (FILTER,)
    meanings: ClassVar[Mapping[str, str]] = {}  # by the name in its decisions; `{}` is the figure
    is_trap: ClassVar[bool] = False  # it is not asked to queue or dequeue an exempt request

    def __init__(self, context: Context) -> None:
        self._context = context

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return True

    def on_link(self, candidate: Candidate) -> Decision | None:
        """See each request that our scheduler is given, repeats too. A decision drops it."""
        return None

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        """Judge a request before it is marked as seen and queued."""
        return None

    def on_refused(self, candidate: Candidate, decision: Decision) -> bool:
        """Hear that a request is not queued. Return True to queue it after all."""
        return False

    def on_dequeue(self, candidate: Candidate) -> Hold | None:
        """Judge a request as it leaves the queue."""
        return None

    def on_parked(self, candidate: Candidate, lane: Lane) -> None:
        """Hear that a request is parked."""

    def on_turn(self, candidate: Candidate) -> Steps[Hold | None]:
        """Judge a request that all rules have let go, with calls to the store that may be slow."""
        yield from ()
        return None

    def on_send(self, candidate: Candidate) -> None:
        """Hear that our scheduler has handed a request to the engine."""

    def on_response(self, candidate: Candidate, reply: Reply) -> None:
        """Read a response before its callback does, and answer in the fields of `reply`."""

    def on_item(self, candidate: Candidate, reply: Reply, item: Mapping[str, Any]) -> None:
        """See an item as the callback yields it."""

    def on_callback_end(self, candidate: Candidate, reply: Reply) -> None:
        """Hear that the callback has yielded all that it had."""

    def on_done(self, candidate: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        """Hear that a request of our scheduler's is over, and its items are written."""

    def on_steering(self, *, is_start: bool) -> None:
        """Hear that the crawl starts, or that an operator has changed a list or a ban."""

    def on_idle(self, idle: Idle) -> float | None:
        """Plan more work. Return the seconds after which to be asked again, if any."""
        return None
