"""Find the lanes in which other workers have queued requests."""

from collections.abc import Set

from .shard import Survey

LANES_PER_LOOK = 100  # so a look costs the same however many sites a job has


class Looks:
    """Goes round one shard's queued lanes again and again, some at each look."""

    def __init__(self) -> None:
        self.after = ""  # the last lane that was listed in this pass
        self.is_first_pass = True
        self._lanes: set[str] = set()
        self._began_at = 0  # the shard's count of changes
        self._complete_at: int | None = None  # that count, when a whole pass last saw no change

    def shows_idle(self, survey: Survey) -> bool:
        """Return whether nothing is on lease, and nothing has changed since each lane was seen."""
        return survey.changes == self._complete_at and not survey.leased

    def advance(self, survey: Survey, known: Set[str]) -> dict[str, bytes | None]:
        """Return the first order of each listed lane, and None for known lanes that are empty."""
        heads: dict[str, bytes | None] = {first.lane: first.order for first, _ in survey.lanes}
        if not self.after:
            self._began_at, self._lanes = survey.changes, set()
        self._lanes.update(heads)
        if len(heads) == LANES_PER_LOOK:
            self.after = survey.lanes[-1].first.lane
            return heads
        self.after, self.is_first_pass = "", False
        if survey.changes == self._began_at:
            self._complete_at = survey.changes
            heads.update(dict.fromkeys(known - self._lanes))
        return heads
