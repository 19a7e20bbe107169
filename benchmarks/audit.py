"""How often the audit's bound is wrong, over many simulated closings of a crawl.

The parked URLs fall into kinds of random size, and some of them would pay. A sample that pays
releases its kind, which the crawl then fetches whole. Shares near the bound are the hard ones.
"""

import argparse
import random

from scrapy_smartdedup._learner.audit import Auditor
from scrapy_smartdedup._learner.ledger import Ledger

PARKED, BOUND = 8000, 0.03


def is_wrong(share: float, kinds: int, pick: random.Random) -> tuple[bool, int]:
    """Whether at least the stated share of what stays parked would pay; and the samples taken."""
    parked: dict[str, list[bool]] = {}
    for kind in pick.choices(range(kinds), [pick.random() for _ in range(kinds)], k=PARKED):
        parked.setdefault(f"v+{kind:x}.0", []).append(pick.random() < share)
    auditor, taken = Auditor(Ledger(), BOUND), 0
    while chosen := auditor.samples({kind: len(urls) for kind, urls in parked.items() if urls}):
        answers = [(kind, parked[kind].pop()) for kind in chosen]  # they are in random order
        for kind, has_paid in answers:
            auditor.observe(kind, has_paid=has_paid)
            if has_paid:
                parked[kind] = []
        taken += len(answers)
    left = [url for urls in parked.values() for url in urls]
    bound = auditor.statement(len(left)).bound
    return bound is not None and sum(left) >= bound * len(left), taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs, pick = parser.parse_args().runs, random.Random(1)
    print("| Share that would pay | Kinds | Bound was wrong | Samples, on average |")
    for share in (0, 0.02, 0.033, 0.04, 0.06):
        for kinds in (1, 50):
            wrong, taken = map(
                sum, zip(*(is_wrong(share, kinds, pick) for _ in range(runs)), strict=True)
            )
            print(
                f"| {share:.1%} | {kinds} | {wrong / runs:.1%} | {taken / runs:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
