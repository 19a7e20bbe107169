"""Crawl ordinary sites of random design with the learner alone, and count those that lose pages."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from adaptive.generated import FAMILIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="such as shop or calendar; all by default")
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--verbose", action="store_true", help="show the design of each failure")
    args = parser.parse_args()
    print("| Family | Sites that lost pages | Pages lost | Not ended | Requests per wanted page |")
    for family in FAMILIES:
        if args.families and family.__name__.lower() not in args.families:
            continue
        losing = pages = endless = requests = wanted = 0
        for seed in range(args.first, args.first + args.count):
            crawl, lost = (site := family(seed)).crawl()
            losing, pages = losing + bool(lost), pages + len(lost)
            endless += not crawl.ended
            requests, wanted = requests + len(crawl.requests), wanted + len(site.wanted)
            if args.verbose and (lost or not crawl.ended):
                print(f"seed {seed}: {len(lost)} lost in {len(crawl.requests)}", vars(site.design))
        row = family.__name__.lower(), losing, f"{pages / wanted:.1%}", endless
        print("|", " | ".join(map(str, row)), f"| {requests / wanted:.1f} |", flush=True)


if __name__ == "__main__":
    main()
