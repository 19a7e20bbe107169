"""Find a path that goes round in circles, as relative links and symbolic links make it."""

from __future__ import annotations

from ..._urls.canonical import Url
from ..decision import DROP, Decision

_ROUNDS = {1: 5, 2: 4}  # by the length of the cycle; three rounds for any longer one
_LONGEST_CYCLE = 8
_JUMBLED_REPEATS = 7


def repeated_segments(url: Url) -> Decision | None:
    parts = url.path.split("/")
    if len(parts) < 6 or len({*parts}) >= len(parts) - 1:
        return None
    # Numbers repeat honestly: in dates, map tiles and hashed folders.
    segments = [segment for segment in parts if segment]
    names = [segment for segment in segments if not segment.isdigit()]
    repeats = len(names) - len(set(names))
    if repeats < 2:
        return None
    for length in range(1, _LONGEST_CYCLE + 1):
        rounds, run = _ROUNDS.get(length, 3), 0
        for at in range(length, len(segments)):
            run = run + 1 if segments[at] == segments[at - length] else 0
            if run >= length * (rounds - 1):
                cycle = "/".join(segments[at - length + 1 : at + 1])
                if not cycle.replace("/", "").isdigit():
                    return Decision(DROP, "repeated_segments", f"/**/{cycle}/**", rounds)
    if repeats >= max(_JUMBLED_REPEATS, 2 * len(set(names))):
        return Decision(DROP, "repeated_segments", None, repeats)
    return None
