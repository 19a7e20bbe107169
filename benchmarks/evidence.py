"""Memory of the evidence, on a folder of real pages."""

import argparse
import gc
import tracemalloc
from pathlib import Path

from parsel import Selector

from scrapy_smartdedup._learner.learner import Learner
from scrapy_smartdedup._learner.links import Link
from scrapy_smartdedup._pages.page import read_markup
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.canonical import CachedParser


def measure(folder: Path) -> None:
    """What is freed with the site's evidence. The caches of URLs are bounded apart from it."""
    parser = CachedParser(Aliases())
    learner, home = Learner(parser.parse, experiments=False), parser.parse("http://docs.example/")
    files = sorted(folder.glob("*.html"))
    tracemalloc.start()
    for file in files:
        url, root = (
            parser.parse(home.text + file.name),
            Selector(file.read_text(), type="html").root,
        )
        learner.observe(Link(url, home), url, 200, read_markup(root))
    held = tracemalloc.get_traced_memory()[0]
    learner.sites = None
    gc.collect()
    print(f"{(held - tracemalloc.get_traced_memory()[0]) / len(files):.0f} bytes per page")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path, help="of HTML files")
    measure(options.parse_args().folder)
