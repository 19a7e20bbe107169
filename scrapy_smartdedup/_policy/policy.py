"""Ask the rules in their order."""

import logging
from collections.abc import Callable, Collection, Iterable
from traceback import format_exception
from typing import TypeVar

from .._errors import StoreError
from .._stores.background import Steps
from .._stores.labels import Lane
from .candidate import Candidate
from .context import Context, Events
from .decision import DROP, DUPLICATE, NEW, Decision
from .rule import FILTER, TRAPS, Hold, Rule

R = TypeVar("R", bound=Rule)


def _having(hook: Callable[..., object], rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if getattr(type(rule), hook.__name__) is not hook]


class Faults:
    """Logs a rule's exception in a `with` block. Raised on, it would lose or block a request."""

    def __init__(self, events: Events) -> None:
        self._events = events

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, Exception) or isinstance(error, StoreError):
            return False
        message = "A rule has failed, and the crawl goes on without its answer. Please report:\n%s"
        self._events.say_once(logging.ERROR, message, "".join(format_exception(error)))
        return True


class Admission:
    """Asks `on_enqueue`. Last comes the seen set, as marking a request queues it too."""

    def __init__(self, rules: list[Rule], faults: Faults) -> None:
        self._faults = faults
        self._checks = [rule.on_enqueue for rule in rules]
        self._checks_if_exempt = [rule.on_enqueue for rule in rules if not rule.is_trap]

    def decide(self, candidate: Candidate, mark: Callable[[Candidate], bool]) -> Decision:
        """Return the verdict. `mark` notes the request as seen, and says whether it was new."""
        verdict = NEW
        with self._faults:
            for check in self._checks_if_exempt if candidate.is_exempt else self._checks:
                if decision := check(candidate):
                    if decision.action == DROP:
                        return decision
                    verdict = decision
        return verdict if mark(candidate) else DUPLICATE


class Policy:
    """Holds the rules that a crawl uses, and for each hook those that have it."""

    def __init__(self, classes: Iterable[type[Rule]], context: Context) -> None:
        down = self._rules = [rule(context) for rule in classes if rule.is_used(context)]
        self.faults = Faults(context.events)
        self._has_traps = context.installed.traps
        self.on_link = _having(Rule.on_link, down)
        self.on_refused = _having(Rule.on_refused, down)
        self._on_dequeue = _having(Rule.on_dequeue, down)
        self._on_parked = _having(Rule.on_parked, down)
        self._on_turn = _having(Rule.on_turn, down)
        self.on_steering = _having(Rule.on_steering, down)
        self.on_send = _having(Rule.on_send, down)
        self.on_response = _having(Rule.on_response, reversed(down))
        self.on_item = _having(Rule.on_item, reversed(down))
        self.on_callback_end = _having(Rule.on_callback_end, reversed(down))
        self.on_done = _having(Rule.on_done, reversed(down))
        self.on_idle = _having(Rule.on_idle, reversed(down))

    def get(self, kind: type[R]) -> R | None:
        return next((rule for rule in self._rules if isinstance(rule, kind)), None)

    def admission(self, components: Collection[str] = (TRAPS, FILTER)) -> Admission:
        """Return the rules that those components ask, as far as they are installed."""
        asking = {one for one in components if one != TRAPS or self._has_traps}
        rules = _having(Rule.on_enqueue, self._rules)
        return Admission(
            [rule for rule in rules if not asking.isdisjoint(rule.components)], self.faults
        )

    def hold(self, candidate: Candidate) -> Hold | None:
        """Return the first answer to `on_dequeue`."""
        for rule in self._on_dequeue:
            with self.faults:
                is_asked = not (rule.is_trap and candidate.is_exempt)
                if is_asked and (hold := rule.on_dequeue(candidate)) is not None:
                    return hold
        return None

    def parked(self, candidate: Candidate, lane: Lane) -> None:
        for rule in self._on_parked:
            with self.faults:
                rule.on_parked(candidate, lane)

    def taking_turn(self, candidate: Candidate) -> Steps[Hold | None]:
        """Return the first answer to `on_turn`."""
        for rule in self._on_turn:
            with self.faults:
                if (hold := (yield from rule.on_turn(candidate))) is not None:
                    return hold
        return None
