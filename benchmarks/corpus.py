"""`smartdedup filter` on a URL corpus: quality, and CPU time and memory beside uro.

The corpus is a folder with `urls.txt`, and `truth.tsv` giving each URL's route and parameters.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FILTER = [sys.executable, "-m", "scrapy_smartdedup", "filter"]


def run(command: list[str], source: Path, output: Path) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    with source.open("rb") as stdin, output.open("wb") as stdout:
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def score(corpus: Path, output: Path) -> str:
    kept = set(output.read_text("utf-8").split())
    routes: dict[str, bool] = {}
    names: dict[tuple[str, str], bool] = {}
    with (corpus / "truth.tsv").open(encoding="utf-8") as truth:
        next(truth)
        for line in truth:
            url, route, parameters = line.rstrip("\n").split("\t")
            routes[route] = routes.get(route, False) or url in kept
            for name in filter(None, parameters.split(",")):
                names[route, name] = names.get((route, name), False) or url in kept
    shares = (sum(found.values()) / len(found) for found in (routes, names))
    return "{:7} kept, {:.1%} of routes, {:.1%} of parameters".format(len(kept), *shares)


def on_host(url: str, number: int) -> str:
    return url.replace("://", f"://h{number}.", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--scale", action="store_true", help="also ten times as many, and many hosts"
    )
    options = parser.parse_args()
    urls = options.corpus / "urls.txt"
    with tempfile.TemporaryDirectory() as name:
        output, other = Path(name, "kept"), Path(name, "urls")
        subprocess.run(["sort", "-o", other, urls], env={**os.environ, "LC_ALL": "C"}, check=True)
        runs = [(mode, [*FILTER, "--mode", mode], urls) for mode in ("smart", "strict")]
        runs += [("smart, sorted", FILTER, other)]
        runs += [("uro", ["uro"], urls)] if shutil.which("uro") else []
        for title, command, source in runs:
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
            with urls.open() as source, other.open("w") as target:
                target.writelines(spell(n, url) for n, url in enumerate(source))
            with other.open() as written:
                count = sum(1 for _ in written)
            seconds, megabytes = run(FILTER, other, output)
            print(f"{title:14} {seconds / count * 1e6:.1f} µs per URL, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
