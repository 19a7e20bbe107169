"""Keep the wait for a store off the crawl's own thread."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from .._errors import StoreError

T = TypeVar("T")
# Code that yields each call to the store, and is sent its result. So it can run either way.
Steps = Generator[Callable[[], Any], Any, T]
_THREADS = 16  # of each kind, made as they are needed: one for each shard of a Cluster


def run_steps(steps: Steps[T]) -> T:
    """Run the steps on the spot."""
    result = None
    while True:
        try:
            work = steps.send(result)
        except StopIteration as end:
            value: T = end.value
            return value
        result = work()


def _nothing(*_: object) -> None:
    pass


class Background:
    """Runs calls to a store in threads, and hands the results back to the crawl's thread.

    Before `start` and after `stop`, and so for every local store, it runs them on the spot.
    """

    def __init__(self, soon: Callable[[Callable[[], None]], object] = _nothing) -> None:
        """Hand results back through `soon`, which has the crawl's thread call a function."""
        self.soon = soon
        self.is_running = False
        self.errors: deque[StoreError] = deque()  # of calls in threads; whoever reports takes them
        self._pools: dict[bool, ThreadPoolExecutor] = {}
        self._calls: dict[Future[Any], tuple[Callable[[Any], object], Callable[[], object]]] = {}
        self._done: deque[Future[Any]] = deque()

    def start(self) -> None:
        self._pools = {kind: ThreadPoolExecutor(_THREADS, "smartdedup") for kind in (False, True)}
        self.is_running = True

    def run(
        self,
        work: Callable[[], T],
        then: Callable[[T], object] = _nothing,
        otherwise: Callable[[], object] = _nothing,
        *,
        is_urgent: bool = False,
    ) -> None:
        """Give `then` the result of `work`. If that raises, `otherwise` is called instead.

        `work` must touch nothing that the crawl's thread changes. What is urgent has threads of
        its own. A `StoreError` goes to `errors`, or is raised where the work ran on the spot.
        """
        if not self.is_running:
            return self._hand_over(work, then, otherwise)
        future = self._pools[is_urgent].submit(work)
        self._calls[future] = then, otherwise
        future.add_done_callback(self._announce)

    def run_steps(
        self, steps: Steps[T], then: Callable[[T], object], otherwise: Callable[[], object]
    ) -> None:
        """Run the steps. Only the calls that they yield leave the crawl's thread."""

        def resume(result: object) -> None:
            try:
                work = steps.send(result)
            except StopIteration as end:
                then(end.value)
            except Exception:
                otherwise()
                raise
            else:
                self.run(work, resume, otherwise)

        resume(None)

    def _hand_over(
        self, result: Callable[[], T], then: Callable[[T], object], otherwise: Callable[[], object]
    ) -> None:
        try:
            value = result()
        except Exception:
            otherwise()
            raise
        then(value)

    def _announce(self, future: Future[Any]) -> None:
        self._done.append(future)
        self.soon(self._deliver)

    def _deliver(self) -> None:
        while self._done:
            future = self._done.popleft()
            if callbacks := self._calls.pop(future, None):
                try:
                    self._hand_over(future.result, *callbacks)
                except StoreError as error:
                    self.errors.append(error)

    def wait_while(self, is_waiting: Callable[[], object] = lambda: True) -> None:
        """Block, and hand over results, until the condition fails or no work is left."""
        while self._calls and is_waiting():
            self._done += wait(self._calls, return_when="FIRST_COMPLETED").done
            self._deliver()

    def stop(self) -> None:
        self.wait_while()
        self.is_running = False
        for pool in self._pools.values():
            pool.shutdown()
