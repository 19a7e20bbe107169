"""Switch off each mechanism of the learner in turn, and show what is then lost or spent."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from typing import Any
from unittest.mock import patch

from replays import replay

# isort: split
from adaptive.generated import FAMILIES
from adaptive.simulation import simulate
from adaptive.small_sites import SITES

from scrapy_smartdedup._learner import (
    audit,
    idle,
    kinds,
    ledger,
    mazes,
    noise,
    novelty,
    precedents,
    verdicts,
)

BUDGET = 1500
SEEDS = 4  # generated sites of each family


def without_promise(name: str) -> AbstractContextManager[object]:
    case = kinds.Kinds.case

    def lesser(*arguments: Any) -> kinds.Case:
        found = case(*arguments)
        return found._replace(promise="") if found.promise == name else found

    return patch.object(kinds.Kinds, "case", lesser)


def answering(owner: type, method: str, answer: object) -> AbstractContextManager[object]:
    return patch.object(owner, method, lambda *_, **__: answer)


MECHANISMS = {
    "nothing": nullcontext(),
    "the guarantee for titles": without_promise("title"),
    "the guarantee for next pages": without_promise("next"),
    "folders whose name repeats": without_promise("folder"),
    "an item's own page for known text": answering(novelty.Reading, "is_first_in", False),
    "credit for leading to a good page": answering(kinds.Kinds, "credit_parent", None),
    "credit for a whole new text": patch.object(ledger, "RICH_CREDIT", 0),
    "samples and the audit": answering(audit.Auditor, "samples", []),
    "noise": answering(noise.Noise, "compare", None),
    "idle parts": answering(idle.IdleParts, "suspect", False),
    "made-up addresses": answering(mazes.Mazes, "suspect", None),
    "known text cut in other places": answering(novelty.Reading, "_is_retold", False),
    "a page shown again": answering(novelty.Reading, "is_like", False),
    "labels as controls": answering(kinds.Kinds, "_is_common", False),
    "less patience in a dry place": patch.object(kinds, "DRY_PLACE", {}),
    "families of items": answering(precedents.Precedents, "family", None),
    "pagers known by their label": answering(precedents.Precedents, "is_pager", False),
    "calendars entered by a view": answering(precedents.Precedents, "is_walked", False),
    "`noindex`": answering(verdicts.Judge, "is_disowned", False),
}


def scores(real: list[str]) -> dict[str, tuple[int, int, bool]]:
    """Requests, items lost and whether the crawl ended."""
    found = {}
    for make in SITES:
        crawl = simulate((site := make()).app, depth_first=True, budget=BUDGET)
        found[make.__name__] = len(crawl.requests), len(site.lost(crawl.targets)), crawl.ended
    for family, seed in product(FAMILIES, range(SEEDS)):
        crawl, lost = family(seed).crawl(BUDGET)
        found[f"{family.__name__.lower()} {seed}"] = len(crawl.requests), len(lost), crawl.ended
    for name in real:
        crawl, lost = replay(name, depth_first=True, budget=BUDGET)
        found[name] = len(crawl.requests), len(lost), crawl.ended
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=["autoindex", "dokuwiki"], help="real ones")
    real, usual = parser.parse_args().sites, {}
    print("| Switched off | Requests | Items lost | Not ended | Changed most |")
    for name, switch in MECHANISMS.items():
        with switch:
            found = scores(real)
        usual = usual or found
        requests, lost, ended = map(sum, zip(*found.values(), strict=True))
        most = max(found, key=lambda site: (found[site][1], abs(found[site][0] - usual[site][0])))
        shown = most.replace("_", " ") if found != usual else ""
        print(f"| {name} | {requests:,} | {lost} | {len(found) - ended} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
