"""What the closing summary and the report say of a round."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from .advice import counted


def estimate(tally: Mapping[str, Any]) -> str:
    """How many of the known pages that were not fetched may have changed."""
    left, sampled, changed = (tally[name] for name in ("not_fetched", "sampled", "sampled_changed"))
    words = f"{counted(left, 'known page')} {'was' if left == 1 else 'were'} not fetched"
    if not (left and sampled):
        return words
    if changed:
        share = f"about {round(left * changed / sampled):,} of them have"
    else:
        bound = 1 - 0.05 ** (1 / sampled)
        share = f"probably none of them has; with 95% confidence, under {bound:.0%}"
    return f"{words}. Of a sample of {sampled:,}, {changed:,} had changed, so {share}"


def unchecked(tally: Mapping[str, Any]) -> str:
    if not tally.get("unchecked"):
        return ""
    return (
        f"{counted(tally['unchecked'], 'known page')} could not be checked, as the page or its "
        "listing gave no proper answer. That counts as no change, and the next round tries again"
    )


def round_lines(tally: Mapping[str, Any], to_list: str) -> Iterator[tuple[int, str]]:
    name = f"Round {tally['round']}"
    if "ended" not in tally:
        yield logging.INFO, f"{name} has not ended. The next run goes on with it"
        return
    changes = ", ".join(f"{tally[change]:,} {change}" for change in ("new", "changed", "gone"))
    yield (
        logging.INFO,
        f"{name}: {changes}. To list them, run: {to_list}",
    )
    if tally["not_fetched"]:
        yield logging.INFO, estimate(tally)
    if words := unchecked(tally):
        yield logging.WARNING, words
