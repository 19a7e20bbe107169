"""Crawl a site from a recording, through Scrapy's engine but with no sockets, perhaps in disguise.

    python -m realsites.replay dokuwiki --addon scrapy_smartdedup.Addon --disguise widgets

What the recording lacks is asked of the real application, without cookies, and added to it.
"""

from __future__ import annotations

import argparse
import http.client
import json
import re
import sqlite3
import time
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin

from lxml import etree, html

from realsites import registry
from realsites.crawl import BREADTH_FIRST, SETTINGS, visible_text  # before Scrapy is imported

# isort: split
from scrapy import Request, Spider
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.linkextractors import IGNORED_EXTENSIONS
from scrapy.responsetypes import responsetypes
from scrapy.utils.misc import load_object
from w3lib.url import safe_url_string

from realsites.disguises import BUNDLED, Disguise
from realsites.site import HOST, Item, Site, is_listening

_FILES = tuple(f".{extension}" for extension in IGNORED_EXTENSIONS)
_safe = lru_cache(100_000)(safe_url_string)
_NOT_PROSE = re.compile(r"(<[^<>]*>|https?://[^\s<\"]+)")


class Recording:
    def __init__(self, site: Site, root: Path, stack: ExitStack) -> None:
        self._site, self._root, self._stack = site, root, stack
        self._port = port = site.port + 2000
        self._is_served = False
        self.origin = f"http://{HOST}:{port}"
        self._db = sqlite3.connect(root / f"recording-{port}.sqlite", isolation_level=None)
        self._db.executescript(
            "pragma journal_mode = wal; pragma synchronous = off;"
            "create table if not exists answers (target primary key, status, headers, body)"
        )

    def response(self, target: str) -> Response:
        query = "select status, headers, body from answers where target = ?"
        status, headers, body = self._db.execute(query, [target]).fetchone() or self._ask(target)
        parts = {"headers": json.loads(headers), "body": zlib.decompress(body)}
        kind = responsetypes.from_args(url=self.origin + target, **_for_sniffing(parts))
        return kind(self.origin + target, status=status, **parts)

    def _ask(self, target: str) -> tuple[int, str, bytes]:
        if not self._is_served:
            if is_listening(self._port):
                raise RuntimeError(f"port {self._port} is taken: replay a site once at a time")
            self._stack.enter_context(self._site.serve(self._root, self._port))
            self._is_served = True
        connection = http.client.HTTPConnection(HOST, self._port, timeout=120)
        connection.request("GET", target, headers={"Accept": "text/html,*/*;q=0.8"})
        answer = connection.getresponse()
        headers = {n: v for n in ("Content-Type", "Location") if (v := answer.getheader(n))}
        row = answer.status, json.dumps(headers), zlib.compress(answer.read())
        self._db.execute("insert or replace into answers values (?, ?, ?, ?)", [target, *row])
        return row


@lru_cache(100_000)
def _resolve(base: str, href: str) -> str:
    return _safe(urldefrag(urljoin(base, href.strip()))[0])


def _for_sniffing(parts: dict[str, Any]) -> dict[str, Any]:
    headers = {name.encode(): value.encode() for name, value in parts["headers"].items()}
    return {"headers": headers, "body": parts["body"]}


class Stage:
    """The site as the crawler sees it, and the score of what reached the spider."""

    def __init__(self, recording: Recording, items: list[Item], disguises: list[Disguise]) -> None:
        self._recording, self._disguises = recording, disguises
        self._real: dict[str, str] = {}
        self._is_item = re.compile("|".join(f"(?:{item.own})" for item in items)).search
        self._labels: dict[str, str | None] = {}
        self._items: list[tuple[str, str]] = []
        self.missing = {item: re.compile(item.own) for item in items}
        self.links: dict[str, list[str]] = {}

    def url(self, target: str, page: str = "", position: int = 0) -> str:
        shown = target
        for disguise in self._disguises:
            shown = disguise.link(shown, page, position)
        self._real.setdefault(url := _safe(self._recording.origin + shown), target)
        return url

    def answer(self, url: str) -> Response:
        # An address that no page has linked goes to the application as it is.
        page = self._real.setdefault(url, url.removeprefix(self._recording.origin))
        real = self._recording.response(page)
        headers = real.headers.copy()
        if target := self._target(real.url, headers.get("Location", b"").decode()):
            headers["Location"] = self.url(target, page)
        else:
            headers.pop("Location", None)
        if not isinstance(real, TextResponse):
            return real.replace(url=url, headers=headers)
        headers["Content-Type"] = headers.get("Content-Type", b"").partition(b";")[0]
        if isinstance(real, HtmlResponse) and real.text.strip():
            text = self._markup(url, page, real)
        else:
            pieces = _NOT_PROSE.split(real.text)
            text = "".join(p if at % 2 else self._words(p) for at, p in enumerate(pieces))
        return real.replace(url=url, headers=headers, body=text, encoding="utf-8")

    def _target(self, base: str, href: str | None) -> str | None:
        with suppress(ValueError):
            url = (
                _resolve(self._recording.origin if href[:1] == "/" else base, href) if href else ""
            )
            if url.startswith(self._recording.origin + "/"):
                return url.removeprefix(self._recording.origin)
        return None

    def _words(self, text: str) -> str:
        for disguise in self._disguises:
            text = disguise.words(text) if disguise.words else text
        return text

    def _markup(self, url: str, page: str, real: HtmlResponse) -> str:
        root = html.document_fromstring(real.text.encode(), html.HTMLParser(encoding="utf-8"))
        base = urljoin(real.url, "".join(root.xpath("//base/@href")[:1]))
        if (body := root.find("body")) is not None:
            for disguise in self._disguises:
                disguise.dress(body, self._items)
        links = self.links[url] = []
        for position, anchor in enumerate(root.iter("a", "area", "link")):
            if (target := self._target(base, anchor.get("href"))) is None:
                continue
            if anchor.tag == "link":  # the site's word on itself carries no mark of a position
                page_free = [d for d in self._disguises if d.link("/", "", 0) == d.link("/", "", 1)]
                for disguise in page_free:
                    target = disguise.link(target, page, 0)
                anchor.set("href", target)
                continue
            if self._disguises and target not in self._labels:  # slow on a site of many items
                self._labels[target] = label = anchor.text_content().strip()
                if label and self._is_item(target):
                    self._items.append((target, label))
            shown = self.url(target, page, position)
            anchor.set("href", shown.removeprefix(self._recording.origin))
            if not target.partition("?")[0].lower().endswith(_FILES):
                links.append(shown)
        if any(disguise.words for disguise in self._disguises):
            for element in root.iter(etree.Element):
                with suppress(ValueError):  # lxml will not take control characters back
                    if element.text and element.tag not in ("script", "style"):
                        element.text = self._words(element.text)
                    element.tail = element.tail and self._words(element.tail)
        text: str = html.tostring(root, encoding="unicode")
        return text

    def arrived(self, url: str) -> None:
        target = self._real[url]
        if own := [item for item, regex in self.missing.items() if regex.search(target)]:
            real = self._recording.response(target)
            text = visible_text(real) if isinstance(real, TextResponse) else ""
            for item in own:
                if item.token in text:
                    del self.missing[item]

    def real_target(self, url: str) -> str:
        return self._real.get(url, url)


class Handler(BaseDownloadHandler):
    async def download_request(self, request: Request) -> Response:
        stage: Stage = self.crawler.spider.stage
        if record := self.crawler.spider.record:
            print(request.url, stage.real_target(request.url), file=record)
        return stage.answer(request.url)


class FollowEverything(Spider):
    name = "replay"
    stage: Stage
    first: str
    yields_items: bool

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.stage.url(self.first))

    def parse(self, response: Response) -> Iterator[Request | dict[str, str]]:
        self.stage.arrived(response.url)
        if self.yields_items and isinstance(response, HtmlResponse):
            title = response.css("title::text").get("")
            yield {"url": response.url, "title": title, "text": visible_text(response)}
        for url in dict.fromkeys(self.stage.links.pop(response.url, ())):
            yield Request(url)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="realsites.replay", description=__doc__)
    parser.add_argument("name", help="a bundled site, or a module's path")
    parser.add_argument("--disguise", default="", help=f"some of {','.join(BUNDLED)}, or a class")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, help="how many items the site holds")
    parser.add_argument("--addon", help="import path of a Scrapy add-on to switch on")
    parser.add_argument("-s", dest="settings", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--dfs", action="store_true", help="Scrapy's default order")
    parser.add_argument("--items", action="store_true", help="yield each page's title and text")
    parser.add_argument("--budget", type=int, default=4000, help="stop after this many pages")
    parser.add_argument("--record", type=argparse.FileType("w"), help="write each URL fetched")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    site = registry.load(args.name)
    root, items = registry.built(site, args.seed, args.size or site.size)
    names = filter(None, args.disguise.split(","))
    disguises = [(BUNDLED.get(name) or load_object(name))() for name in names]
    settings = {
        **SETTINGS,
        **({} if args.dfs else BREADTH_FIRST),
        "ADDONS": {args.addon: 100} if args.addon else {},
        "CLOSESPIDER_PAGECOUNT": args.budget,
        "CONCURRENT_ITEMS": 1,
        "COOKIES_ENABLED": False,
        "DOWNLOAD_HANDLERS": {"http": Handler, "https": None},
        "METAREFRESH_ENABLED": False,
        **dict(pair.split("=", 1) for pair in args.settings),
    }
    began = time.process_time()
    with ExitStack() as stack:
        stage = Stage(Recording(site, root, stack), items, disguises)
        process = CrawlerProcess(settings)
        crawler = process.create_crawler(FollowEverything)
        options = {"record": args.record, "yields_items": args.items}
        process.crawl(crawler, stage=stage, first=site.start, **options)
        process.start()
    stats = crawler.stats.get_stats()
    score = {
        "site": site.name,
        "disguise": args.disguise,
        "pages": stats.get("downloader/response_count", 0),
        "finished": stats.get("finish_reason") == "finished",
        "own_page_recall": round(1 - len(stage.missing) / len(items), 4),
        "errors": stats.get("log_count/ERROR", 0),
        "cpu_seconds": round(time.process_time() - began, 1),
        "missed": [item.own for item in stage.missing][:3],
    }
    print(json.dumps(score))


if __name__ == "__main__":
    main()
