"""With only the add-on line added, other people's spiders give the same items as without it."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image
from scrapy import FormRequest, Request, Spider
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider
from support.crawls import STOCK, command
from support.sites import Reply, page, prose, redirect

SIZE = 45
ITEMS = [f"/item/{n}" for n in range(SIZE)]
PROJECT = Path(__file__).parents[1] / "example_project"


def picture():
    Image.new("RGB", (9, 9)).save(buffer := io.BytesIO(), "PNG")
    return Reply(buffer.getvalue(), headers={"Content-Type": "image/png"})


def shop():
    tried = set()

    def app(visit):
        origin = f"http://{visit.headers['Host']}"
        match visit.path.split("/")[1]:
            case "robots.txt":
                return Reply(f"Sitemap: {origin}/map.xml", headers={"Content-Type": "text/plain"})
            case "map.xml":
                urls = "".join(f"<url><loc>{origin}{target}</loc></url>" for target in ITEMS)
                return Reply(f"<urlset>{urls}</urlset>", headers={"Content-Type": "text/xml"})
            case "login" if visit.method == "POST":
                return redirect("/login", **{"Set-Cookie": "in=1"})
            case "login" if "Cookie" not in visit.headers:
                return page('<form method="post"><input name="key" type="password"></form>')
            case "api":
                at = json.loads(visit.body)["page"]
                return Reply(
                    json.dumps({"n": at, "more": at < SIZE}),
                    headers={"Content-Type": "application/json"},
                )
            case "flaky" if visit.target not in tried:
                tried.add(visit.target)
                return Reply("", 500)
            case "item" | "flaky":
                return page(prose(visit.number), ["/", f"/stock?of={visit.number}"])
            case "stock":
                return page("In stock")
            case "media":
                return picture()
            case "gone":
                return None
            case "app":
                texts = json.dumps({f"#/{n}": prose(n) for n in range(3)})
                script = (
                    f"document.querySelector('div').textContent = {texts}[location.hash] || 'home'"
                )
                return page("x", [f"/app#/{n}" for n in range(3)]) + f"<script>{script}</script>"
        return page(prose("home"), ITEMS)

    return app


class Plain(Spider):
    name = "plain"

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.item)

    def item(self, response):
        yield {"url": response.url, "text": response.css("div::text").get()}


class Crawling(CrawlSpider):
    name = "crawling"
    item = Plain.item
    rules = [Rule(LinkExtractor("/item/"), "item", follow=True)]


class FromRobots(SitemapSpider):
    name = "sitemap"
    parse = Plain.item

    def __init__(self, start_urls):
        super().__init__()
        self.sitemap_urls = [start_urls[0] + "robots.txt"]


class LoggingIn(Plain):
    async def start(self):
        yield Request(self.start_urls[0] + "login", self.log_in, dont_filter=True)

    def log_in(self, response):
        yield FormRequest(response.url, formdata={"key": "open"})


class PagedByPost(Plain):
    async def start(self):
        yield JsonRequest(self.start_urls[0] + "api", data={"page": 1})

    def parse(self, response):
        yield (data := response.json())
        if data["more"]:
            yield JsonRequest(response.url, data={"page": data["n"] + 1})


class HalfItems(Plain):
    def item(self, response):
        target = response.css("a::attr(href)").getall()[1]
        yield response.follow(target, self.finish, cb_kwargs={"item": {"url": response.url}})

    def finish(self, response, item):
        yield {**item, "stock": response.css("div::text").get()}


class Awaiting(Plain):
    async def parse(self, response):
        for request in response.follow_all(css="a", callback=self.item):
            yield request

    async def item(self, response):
        return list(super().item(response))


class Errbacks(Plain):
    def parse(self, response):
        yield from response.follow_all([f"/gone/{n}" for n in range(SIZE)], errback=self.failed)

    def failed(self, failure):
        yield Request(failure.request.url.replace("gone", "item"), self.item)


class Retrying(Plain):
    def parse(self, response):
        yield from response.follow_all([f"/flaky/{n}" for n in range(SIZE)], self.item)


class Media(Plain):
    custom_settings = {
        "ITEM_PIPELINES": {
            "scrapy.pipelines.files.FilesPipeline": 1,
            "scrapy.pipelines.images.ImagesPipeline": 2,
        },
        "FILES_STORE": "files",
        "IMAGES_STORE": "images",
    }

    def item(self, response):
        url = response.url.replace("item", "media")
        yield {"file_urls": [url + ".bin"], "image_urls": [url + ".png"]}


class Proxied(Plain):
    async def start(self):
        yield Request("http://far.test/", meta={"proxy": self.start_urls[0]})

    def parse(self, response):
        yield from response.follow_all(
            css="a", callback=self.item, meta={"proxy": self.start_urls[0]}
        )


def same(one, other):
    return sorted(map(json.dumps, one.items)) == sorted(map(json.dumps, other.items))


@pytest.mark.parametrize(
    "spider",
    """Crawling FromRobots LoggingIn PagedByPost HalfItems Awaiting Errbacks Retrying Media
    Proxied""".split(),
)
def test_the_same_items(serve, crawl, spider):
    site = serve(shop())
    ours = crawl(site.url(), f"test_other_spiders.{spider}")
    site.app = shop()
    assert len(ours.items) == SIZE
    assert same(ours, crawl(site.url(), f"test_other_spiders.{spider}", **STOCK))


@pytest.mark.engine
def test_the_http_cache(serve, crawl, tmp_path):
    site, cache = (
        serve(shop()),
        {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")},
    )
    stock = crawl(site.url(), "test_other_spiders.Plain", **cache, **STOCK)
    assert same(stock, crawl(site.url(), "test_other_spiders.Plain", **cache))
    assert len(site.visits) == SIZE + 1


@pytest.mark.engine
def test_scrapy_shell_and_parse(serve):
    site = serve(shop())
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
    start, spider = serve(shop()).url("/app"), "test_other_spiders.InABrowser"
    stock = crawl(start, spider, {"unfiltered": True}, **browser, **STOCK)
    assert {item["text"] for item in stock.items} == {prose(n) for n in range(3)}
    assert same(stock, crawl(start, spider, {"unfiltered": True}, **browser))
    assert same(stock, crawl(start, spider, {"unfiltered": False}, fragment_routes=True, **browser))
