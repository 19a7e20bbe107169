"""Write what the closing summary and the report say of a round."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

from .advice import counted


def estimate(tally: Mapping[str, Any]) -> str:
    """Say how many known pages were not fetched, how old they are, and what a sample showed."""
    left, sampled, changed = (tally[name] for name in ("not_fetched", "sampled", "sampled_changed"))
    words = f"{counted(left, 'known page')} {'was' if left == 1 else 'were'} not fetched"
    if oldest := tally.get("oldest"):
        words += f". The oldest was last fetched {counted(oldest, 'round')} ago"
    if left and sampled:
        words += f". Of a sample of {sampled:,}, {changed:,} had changed"
        words += f", so about {round(left * changed / sampled):,} of them have" * bool(changed)
    return words


def _changes(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{counts[change]:,} {change}" for change in ("new", "changed", "gone"))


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
    items = tally.get("items") or {}
    if any(items.values()):
        total = counted(items["current"], "item")
        yield (
            logging.INFO,
            f"{name}: {total}, {_changes(items)}. To list them, run: {to_list} --items",
        )
        name = "Pages"
    unlinked = f", {tally['unlinked']:,} no longer linked" if tally.get("unlinked") else ""
    yield logging.INFO, f"{name}: {_changes(tally)}{unlinked}. To list them, run: {to_list}"
    if tally["not_fetched"]:
        yield logging.INFO, estimate(tally)
    if words := unchecked(tally):
        yield logging.WARNING, words
