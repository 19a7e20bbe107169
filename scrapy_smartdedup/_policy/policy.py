"""Ask the rules in their order. One that raises is logged, and the others are still asked."""

import logging
from collections.abc import Callable, Collection, Iterable
from traceback import format_exception
from typing import Concatenate, ParamSpec, TypeVar

from .._errors import StoreError
from .._stores.background import Steps
from .._stores.labels import Lane
from .candidate import Candidate
from .context import Context
from .decision import DROP, DUPLICATE, NEW, Decision
from .rule import FILTER, TRAPS, Hold, Rule

P = ParamSpec("P")
R = TypeVar("R", bound=Rule)
T = TypeVar("T")

Check = Callable[[Candidate], Decision | None]


def _having(hook: Callable[..., object], rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if getattr(type(rule), hook.__name__) is not hook]


class Admission:
    """Asks `on_enqueue`. Last comes the seen set, as marking a request queues it too."""

    def __init__(self, checks: list[Check], checks_if_exempt: list[Check]) -> None:
        self._checks, self._checks_if_exempt = checks, checks_if_exempt

    def decide(self, candidate: Candidate, mark: Callable[[Candidate], bool]) -> Decision:
        """Return the verdict. `mark` notes the request as seen, and says whether it was new."""
        verdict = NEW
        for check in self._checks_if_exempt if candidate.is_exempt else self._checks:
            if decision := check(candidate):
                if decision.action == DROP:
                    return decision
                verdict = decision
        return verdict if mark(candidate) else DUPLICATE


class Policy:
    """Holds the rules that a crawl uses, and for each hook the methods of those that have it."""

    def __init__(self, classes: Iterable[type[Rule]], context: Context) -> None:
        down = self._rules = [rule(context) for rule in classes if rule.is_used(context)]
        up, no_traps = down[::-1], [rule for rule in down if not rule.is_trap]
        self._context = context
        self.on_link = self._hooks(Rule.on_link, down)
        self.on_refused = self._hooks(Rule.on_refused, down)
        self._on_dequeue = self._hooks(Rule.on_dequeue, down)
        self._on_dequeue_if_exempt = self._hooks(Rule.on_dequeue, no_traps)
        self._on_parked = self._hooks(Rule.on_parked, down)
        self._taking_turns = _having(Rule.on_turn, down)
        self.on_steering = self._hooks(Rule.on_steering, down)
        self.on_send = self._hooks(Rule.on_send, down)
        self.on_response = self._hooks(Rule.on_response, up)
        self.on_item = self._hooks(Rule.on_item, up)
        self.on_callback_end = self._hooks(Rule.on_callback_end, up)
        self.on_done = self._hooks(Rule.on_done, up)
        self.on_idle = self._hooks(Rule.on_idle, up)

    def _hooks(
        self, hook: Callable[Concatenate[Rule, P], T], rules: Iterable[Rule]
    ) -> list[Callable[P, T | None]]:
        return [self._guarded(getattr(rule, hook.__name__)) for rule in _having(hook, rules)]

    def _guarded(self, method: Callable[P, T]) -> Callable[P, T | None]:
        def call(*args: P.args, **kwargs: P.kwargs) -> T | None:
            try:
                return method(*args, **kwargs)
            except Exception as error:
                self._report(error)
                return None

        return call

    def _report(self, error: Exception) -> None:
        """Log a rule's exception. Raised on, it would lose or block a request."""
        if isinstance(error, StoreError):
            raise error
        message = "A rule has failed, and the crawl goes on without its answer. Please report:\n%s"
        self._context.events.say_once(logging.ERROR, message, "".join(format_exception(error)))

    def get(self, kind: type[R]) -> R | None:
        return next((rule for rule in self._rules if isinstance(rule, kind)), None)

    def admission(self, components: Collection[str] = (TRAPS, FILTER)) -> Admission:
        """Return the rules that those components ask, as far as they are installed."""
        asking = {one for one in components if one != TRAPS or self._context.installed.traps}
        rules = [rule for rule in self._rules if not asking.isdisjoint(rule.components)]
        no_traps = [rule for rule in rules if not rule.is_trap]
        return Admission(
            self._hooks(Rule.on_enqueue, rules), self._hooks(Rule.on_enqueue, no_traps)
        )

    def hold(self, candidate: Candidate) -> Hold | None:
        """Return the first answer to `on_dequeue`."""
        for on_dequeue in self._on_dequeue_if_exempt if candidate.is_exempt else self._on_dequeue:
            if (hold := on_dequeue(candidate)) is not None:
                return hold
        return None

    def parked(self, candidate: Candidate, lane: Lane) -> None:
        for on_parked in self._on_parked:
            on_parked(candidate, lane)

    def taking_turn(self, candidate: Candidate) -> Steps[Hold | None]:
        """Return the first answer to `on_turn`."""
        for rule in self._taking_turns:
            try:
                if (hold := (yield from rule.on_turn(candidate))) is not None:
                    return hold
            except Exception as error:
                self._report(error)
        return None
