"""Define the one record from which stats, log, report and alerts are all drawn."""

from typing import Final, Literal, NamedTuple

Action = Literal["keep", "drop", "park", "release"]

KEEP: Final = "keep"
DROP: Final = "drop"
PARK: Final = "park"
RELEASE: Final = "release"


class Decision(NamedTuple):
    """Holds what was done with a request, by which rule, and the figure that tipped it."""

    action: Action
    rule: str
    pattern: str | None = None
    figure: int | None = None


NEW = Decision(KEEP, "new")
DUPLICATE = Decision(DROP, "duplicate")
