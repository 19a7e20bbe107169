"""Crawl the real applications of `realsites` with no setting but the add-on, beside a hand rule.

The first use of a site installs Debian or PyPI packages, as root: use a machine to throw away.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

TRAP_SITES = "autoindex cgit dokuwiki events mediawiki shop trac wordpress".split()
ADDON = ["--addon", "scrapy_smartdedup.Addon"]


def crawl(*words: object) -> dict:
    command = [sys.executable, "-m", *map(str, words)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


def cell(score: dict) -> str:
    recall = f" (recall {score['own_page_recall']})" * (score["own_page_recall"] < 1)
    return f"{score['pages']:,}{recall}{' (not finished)' * (not score['finished'])}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=TRAP_SITES)
    parser.add_argument("--size", type=int, default=150)
    parser.add_argument("--live", action="store_true", help="use sockets, and no recording")
    parser.add_argument("--hand-rule", action="store_true", help="crawl with that instead")
    parser.add_argument("--dfs", action="store_true", help="in Scrapy's default order")
    parser.add_argument("--disguises", default="", help="for replays, as in tracked,pathy+widgets")
    options = parser.parse_args()
    is_live = options.live or options.hand_rule
    module = ["realsites", "crawl"] if is_live else ["realsites.replay"]
    flags = ["--hand-rule"] if options.hand_rule else ADDON + ["--dfs"] * options.dfs
    flags += ["--size", options.size, "--budget", 100 * options.size]
    disguises = [one.replace("+", ",") for one in options.disguises.split(",") if one]
    pages = []
    for site in options.sites:
        scores = [crawl(*module, site, *flags)]
        scores += [crawl(*module, site, *flags, "--disguise", one) for one in disguises]
        pages.append(scores[0]["pages"])
        print("|", " | ".join([site, *map(cell, scores)]), "|", flush=True)
    print(f"geometric mean {statistics.geometric_mean(pages):,.0f}")


if __name__ == "__main__":
    main()
