"""Scrapy's shell and parse commands, and a browser. Other spiders are in tests/differential."""

import json
from pathlib import Path

import pytest
from differential.harness import Plain
from scrapy import Request
from support.crawls import STOCK, command
from support.sites import page, prose

PROJECT = Path(__file__).parents[2] / "example_project"


def shop(visit):
    if visit.path != "/app":
        return page(prose(visit.number))
    texts = json.dumps({f"#/{n}": prose(n) for n in range(3)})
    script = f"document.querySelector('div').textContent = {texts}[location.hash] || 'home'"
    return page("x", [f"/app#/{n}" for n in range(3)]) + f"<script>{script}</script>"


def same(one, other):
    return sorted(map(json.dumps, one.items)) == sorted(map(json.dumps, other.items))


@pytest.mark.engine
def test_scrapy_shell_and_parse(serve):
    site = serve(shop)
    code = f"fetch(scrapy.Request({site.url('/item/1')!r})) or response.css('div::text').get()"
    assert (
        prose(1)
        in command("shell", site.url("/item/1"), "-c", code, module="scrapy", cwd=PROJECT).out
    )
    words = [
        "parse",
        site.url("/item/2"),
        "--spider",
        "pages",
        "-a",
        f"url={site.url()}",
        "--nocolour",
    ]
    assert prose(2).split()[0] in command(*words, module="scrapy", cwd=PROJECT).out


class InABrowser(Plain):
    """Stock Scrapy needs `dont_filter` to tell routes apart."""

    async def start(self):
        yield Request(self.start_urls[0], meta={"playwright": True})

    def parse(self, response):
        options = {"meta": {"playwright": True}, "dont_filter": self.unfiltered}
        yield from response.follow_all(css="a", callback=self.item, **options)


def test_playwright_with_fragment_routes(serve, crawl, chromium):
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    browser = {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": chromium, "args": flags},
    }
    start, spider = serve(shop).url("/app"), "components.test_other_spiders.InABrowser"
    stock = crawl(start, spider, {"unfiltered": True}, **browser, **STOCK)
    assert {item["text"] for item in stock.items} == {prose(n) for n in range(3)}
    assert same(stock, crawl(start, spider, {"unfiltered": True}, **browser))
    assert same(stock, crawl(start, spider, {"unfiltered": False}, fragment_routes=True, **browser))
