"""`smartdedup filter` on a URL corpus: quality, and CPU time and memory beside uro.

The corpus is a folder with `urls.txt`, and `truth.tsv` giving each URL's route and parameters.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

FILTER = [sys.executable, "-m", "scrapy_smartdedup", "filter"]


def run(command: list[str], source: Path, output: Path) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    with source.open("rb") as stdin, output.open("wb") as stdout:
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def truth_of(corpus: Path) -> Iterator[tuple[str, set[tuple[str, str]]]]:
    """Each URL, with what it shows: its route with no name, and with each parameter's."""
    with (corpus / "truth.tsv").open(encoding="utf-8") as truth:
        next(truth)
        for line in truth:
            url, route, names = line.rstrip("\n").split("\t")
            yield url, {(route, name) for name in ("", *names.split(","))}


def score(corpus: Path, output: Path) -> str:
    kept = set(output.read_text("utf-8").split())
    whole: set[tuple[str, str]] = set()
    found: set[tuple[str, str]] = set()
    needed = 0  # by a filter that knew the routes, and read the list once
    for url, facts in truth_of(corpus):
        needed += not facts <= whole
        whole |= facts
        if url in kept:
            found |= facts
    routes, names = (
        sum(bool(name) is named for _, name in found)
        / sum(bool(name) is named for _, name in whole)
        for named in (False, True)
    )
    return (
        f"{len(kept):7} kept ({needed} needed), {routes:.2%} of routes, {names:.2%} of parameters"
    )


def on_host(url: str, number: int) -> str:
    return url.replace("://", f"://h{number}.", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--scale", action="store_true", help="also ten times as many, and many hosts"
    )
    parser.add_argument("--only", nargs="+", metavar="ROW", help="such as: smart uro")
    options = parser.parse_args()
    urls = options.corpus / "urls.txt"
    with tempfile.TemporaryDirectory() as name:
        output, other = Path(name, "kept"), Path(name, "urls")
        subprocess.run(["sort", "-o", other, urls], env={**os.environ, "LC_ALL": "C"}, check=True)
        runs = [(mode, [*FILTER, "--mode", mode], urls) for mode in ("smart", "strict")]
        runs += [("smart, sorted", FILTER, other)]
        runs += [("uro", ["uro"], urls)] if shutil.which("uro") else []
        for title, command, source in runs:
            if options.only and title not in options.only:
                continue
            seconds, megabytes = run(command, source, output)
            print(
                f"{title:14} {score(options.corpus, output)}, {seconds:.1f} s, {megabytes:.0f} MB"
            )
        spellings = {
            "ten times": lambda n, url: "".join(url.replace("1", f"1{k}") for k in range(10)),
            "10,000 hosts": lambda n, url: on_host(url, n % 1_112) if n < 60_000 else "",
            "100,000 hosts": lambda n, url: on_host(url, n % 11_112),
        }
        for title, spell in spellings.items() if options.scale else ():
            if options.only and title not in options.only:
                continue
            with urls.open() as source, other.open("w") as target:
                target.writelines(spell(n, url) for n, url in enumerate(source))
            with other.open() as written:
                count = sum(1 for _ in written)
            seconds, megabytes = run(FILTER, other, output)
            print(f"{title:14} {seconds / count * 1e6:.1f} µs per URL, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
