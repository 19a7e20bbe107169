"""Find a fixed name among values by how much more often it comes."""

from heapq import nlargest

_OFTEN = 24  # visits, at which a name is compared with the others
_TIMES = 4  # as often as the name in this rank, which lets three fixed names share a folder
_MAX_NAMES = 2000  # that are counted at once, so a name needs one visit in a hundred or so
_COUNTS = 8  # that may find nothing, before a folder is left alone


class Frequencies:
    """Counts the values of one folder. Popular values have rivals that come nearly as often."""

    __slots__ = ("_last", "_visits", "counts_left")

    def __init__(self) -> None:
        self._visits: dict[str, int] = {}
        self._last = ""
        self.counts_left = _COUNTS

    def stands_out(self, name: str) -> bool:
        """Count a visit, and return whether the name is no value. A run of one name counts once."""
        if name == self._last:
            return False
        visits, self._last = self._visits, name
        count = visits[name] = visits.get(name, 0) + 1
        if count < _OFTEN and len(visits) < _MAX_NAMES:
            return False
        if count >= _TIMES * nlargest(_TIMES, visits.values())[-1] and count >= _OFTEN:
            del visits[name]
            return True
        visits.clear()
        self.counts_left -= 1
        return False
