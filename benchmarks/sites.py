"""Crawl the real applications of `realsites` with no setting but the add-on, beside a hand rule.

The first use of a site installs Debian or PyPI packages, as root: use a machine to throw away.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

TRAP_SITES = "autoindex cgit dokuwiki events mediawiki shop trac wordpress".split()
ADDON = ["--addon", "scrapy_smartdedup.Addon"]


def crawl(*words: object) -> dict:
    command = [sys.executable, "-m", "realsites", "crawl", *map(str, words)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


def cell(score: dict) -> str:
    recall = f" (recall {score['own_page_recall']})" * (score["own_page_recall"] < 1)
    return f"{score['pages']}{recall}{' (not finished)' * (not score['finished'])}"


def cost() -> None:
    """The CPU time includes the start of Python and the small server, on both sides."""
    seconds: dict[str, list[float]] = {"stock": [], "ours": []}
    for name in [*seconds] * 2:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        score = crawl("pgdocs", *ADDON * (name == "ours"))
        seconds[name].append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    stock, ours = map(min, seconds.values())
    print(f"pgdocs: {cell(score)} pages; {ours:.1f} s against {stock:.1f} s: {ours / stock:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=TRAP_SITES)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=150)
    parser.add_argument("--rules", action="store_true", help="crawl again with the learned rules")
    parser.add_argument("--cost", action="store_true", help="only the CPU time on pgdocs")
    options = parser.parse_args()
    if options.cost:
        return cost()
    ratios = []
    for site in options.sites:
        common = [
            site,
            "--seed",
            options.seed,
            "--size",
            options.size,
            "--budget",
            30 * options.size,
        ]
        with tempfile.TemporaryDirectory() as folder:
            log, rules = f"{folder}/log", f"{folder}/rules"
            hand = crawl(*common, "--hand-rule")
            scores = [
                crawl(*common, *ADDON, "-s", f"SMART_DEDUP_LOG={log}"),
                crawl(*common, *ADDON, "--dfs"),
            ]
            ratios += [score["pages"] / hand["pages"] for score in scores]
            if options.rules:
                export = [sys.executable, "-m", "scrapy_smartdedup", "rules", log, "-o", rules]
                subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
                scores.append(crawl(*common, *ADDON, "-s", f"SMART_DEDUP_RULES={rules}"))
        print("|", " | ".join([site, *map(cell, [hand, *scores])]), "|", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}×, worst {max(ratios):.1f}×")


if __name__ == "__main__":
    main()
