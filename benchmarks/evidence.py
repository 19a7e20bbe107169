"""Memory and time of the evidence: on a folder of real pages, or on simulated ones."""

import argparse
import gc
import random
import resource
import time
import tracemalloc
from pathlib import Path

from common import WORDS
from parsel import Selector

from scrapy_smartdedup._content.evidence import Evidence
from scrapy_smartdedup._content.links import Link
from scrapy_smartdedup._text.reading import read_markup, read_text
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.cache import CachedParser

SITES = 1000


def real(folder: Path) -> None:
    """What is freed with the site's evidence. The caches of URLs are bounded apart from it."""
    parser = CachedParser(Aliases())
    evidence, home = Evidence(parser), parser.parse("http://docs.example/")
    files = sorted(folder.glob("*.html"))
    tracemalloc.start()
    for file in files:
        url, page = (
            parser.parse(home.text + file.name),
            read_markup(Selector(file.read_text(), type="html").root),
        )
        evidence.of(url).survey.found(url)
        evidence.observe(Link(url, home), url, page, 200)
    held = tracemalloc.get_traced_memory()[0]
    evidence.sites = None
    gc.collect()
    print(f"{(held - tracemalloc.get_traced_memory()[0]) / len(files):.0f} bytes per page")


def simulated(count: int) -> None:
    parser, pick = CachedParser(Aliases()), random.Random(1)
    evidence, began, before = Evidence(parser), time.process_time(), 0
    for n in range(1, count + 1):
        home = parser.parse(f"http://site{n % SITES}.example/")
        is_view = pick.random() < 0.3
        url = parser.parse(f"{home.text}item/{n}" + "?view=print" * is_view)
        text = "" if is_view else ". ".join(" ".join(pick.choices(WORDS, k=9)) for _ in range(5))
        evidence.of(url).survey.found(url)
        if not evidence.objection(Link(url, home)):
            evidence.observe(Link(url, home), url, read_text(f"Menu. {text}"), 200)
        if n % (step := count // 5) == 0:
            now, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            added = f"{(peak - before) * 1000 / step:.0f} bytes" if before else "-"
            print(
                f"{n:9} pages: {(now - began) / step * 1e6:.0f} µs and {added} per page;",
                f"{peak // 1000} MB",
                flush=True,
            )
            began, before = now, peak


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("what", help="a folder of HTML files, or how many pages to simulate")
    what = options.parse_args().what
    simulated(int(what)) if what.isdigit() else real(Path(what))
