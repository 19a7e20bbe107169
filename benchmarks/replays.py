"""Replay real applications against the learner alone, in both orders and in disguise.

It is several times quicker than `realsites.replay`, which goes through Scrapy's engine. The first
use of a site installs Debian or PyPI packages, as root: use a machine to throw away.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path
from typing import Any

from realsites import registry
from realsites.crawl import visible_text
from realsites.disguises import BUNDLED
from realsites.replay import Recording, Stage

# isort: split
from scrapy.http import HtmlResponse, TextResponse, XmlResponse

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from adaptive.driver import Answer, Crawl

TUNED_ON = "autoindex cgit dokuwiki events mediawiki shop trac wordpress".split()
_PAIRED = "foreign cyrillic pathy tracked widgets".split()
MATRIX = ["plain", *_PAIRED, *map("+".join, combinations(_PAIRED, 2))]


class Replay:
    def __init__(self, stage: Stage, *, yields_items: bool) -> None:
        self._stage, self._yields_items = stage, yields_items

    def fetch(self, url: str) -> Answer:
        response = self._stage.answer(url)
        is_text = isinstance(response, TextResponse)
        location = response.headers.get("Location", b"").decode()
        body = response.text if is_text else response.body
        answer = Answer(url, response.status, body, location, is_html=False)
        if isinstance(response, HtmlResponse | XmlResponse) and body.strip():
            answer.root = response.selector.root
        answer.response, answer.links = response, self._stage.links.pop(url, ())
        return answer

    def spider(self, answer: Answer) -> Iterator[Any]:
        self._stage.arrived(answer.url)
        if self._yields_items and isinstance(response := answer.response, HtmlResponse):
            title = response.css("title::text").get("")
            yield {"url": answer.url, "title": title, "text": visible_text(response)}
        yield from dict.fromkeys(answer.links)


def replay(
    name: str,
    disguise: str = "",
    *,
    size: int = 0,
    items: bool = False,
    budget: int = 4000,
    **options: Any,
) -> tuple[Crawl, list[str]]:
    """The crawl, and the items that it lost."""
    site = registry.load(name)
    root, truth = registry.built(site, 1, size or site.size)
    with ExitStack() as stack:
        disguises = [BUNDLED[one]() for one in disguise.split("+") if one not in ("", "plain")]
        stage = Stage(Recording(site, root, stack), truth, disguises)
        played = Replay(stage, yields_items=items)
        crawl = Crawl(played.fetch, played.spider, **options)
        crawl.run(stage.url(site.start), budget=budget)
    return crawl, [item.own for item in stage.missing]


def by_hand(name: str, size: int = 0) -> int:
    """How many requests the site's hand rule takes."""
    site = registry.load(name)
    root, truth = registry.built(site, 1, size or site.size)
    with ExitStack() as stack:
        stage = Stage(Recording(site, root, stack), truth, [])
        played, queue = Replay(stage, yields_items=False), [stage.url(site.start)]
        seen = set(queue)
        for url in queue:
            answer = played.fetch(url)
            wanted = [
                one for one in answer.links if re.search(site.hand_rule, stage.real_target(one))
            ]
            for one in filter(None, [answer.location, *wanted]):
                if one not in seen:
                    seen.add(one)
                    queue.append(one)
    return len(queue)


def cell(crawl: Crawl, lost: list[str]) -> str:
    return f"{'' if crawl.ended else '> '}{len(crawl.requests):,}" + f" ({len(lost)} lost)" * bool(
        lost
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=TUNED_ON)
    parser.add_argument("--disguises", default="plain", help="such as plain,pathy,tracked+widgets")
    parser.add_argument("--matrix", action="store_true", help="five disguises and all their pairs")
    parser.add_argument("--hand-rule", action="store_true", help="show what it takes, first")
    parser.add_argument("--orders", default="breadth,depth")
    parser.add_argument("--size", type=int, default=0)
    parser.add_argument("--budget", type=int, default=7000)
    parser.add_argument("--items", action="store_true", help="yield each page's title and text")
    args = parser.parse_args()
    options = {"size": args.size, "items": args.items, "budget": args.budget}
    for name in args.sites:
        cells = [
            "; ".join(
                cell(*replay(name, disguise, depth_first=order == "depth", **options))
                for order in args.orders.split(",")
            )
            for disguise in (MATRIX if args.matrix else args.disguises.split(","))
        ]
        if args.hand_rule:
            cells.insert(0, f"{by_hand(name, args.size):,}")
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
