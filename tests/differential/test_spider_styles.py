"""Each way to write a spider gets what it gets from stock Scrapy."""

import io
import json

import pytest
from PIL import Image
from scrapy import FormRequest, Request
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy_redis.spiders import RedisSpider
from support.crawls import STOCK
from support.sites import Reply, page, prose, redirect

from .harness import Outcome, Plain, across_stores, as_json, as_text, as_xml, assert_same, path_of

SIZE = 40  # more than any kind of link is tried before it is parked
ITEMS = [f"/item/{n}" for n in range(SIZE)]


def picture():
    Image.new("RGB", (9, 9)).save(buffer := io.BytesIO(), "PNG")
    return Reply(buffer.getvalue(), headers={"Content-Type": "image/png"})


def shop():
    tried = set()

    def app(visit):
        origin = f"http://{visit.headers['Host']}"
        match visit.path.split("/")[1]:
            case "robots.txt":
                return as_text(f"Sitemap: {origin}/map.xml")
            case "map.xml":
                urls = "".join(f"<url><loc>{origin}{target}</loc></url>" for target in ITEMS)
                return as_xml(f"<urlset>{urls}</urlset>")
            case "list.csv":
                return as_text("\n".join(["target", *ITEMS]))
            case "login" if visit.method == "POST":
                return redirect("/login", **{"Set-Cookie": "in=1"})
            case "login" if "Cookie" not in visit.headers:
                return page('<form method="post"><input name="key" type="password"></form>')
            case "api":
                at = json.loads(visit.body)["page"] if visit.body else int(visit.query["after"], 16)
                return as_json({"n": at, "next": f"{at + 1:x}" if at < SIZE else None})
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
        return page(prose("home"), ITEMS)

    return app


async def download(spider, request):
    engine = spider.crawler.engine
    if hasattr(engine, "download_async"):
        return await engine.download_async(request)
    return await maybe_deferred_to_future(engine.download(request))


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


class FromXml(Plain, XMLFeedSpider):
    itertag = "url"

    async def start(self):
        yield Request(self.url("/map.xml"))

    def parse_node(self, response, node):
        return Request(node.xpath("loc/text()").get(), self.item)


class FromCsv(Plain, CSVFeedSpider):
    async def start(self):
        yield Request(self.url("/list.csv"))

    def parse_row(self, response, row):
        return response.follow(row["target"], self.item)


class LoggingIn(Plain):
    async def start(self):
        yield Request(self.url("/login"), self.log_in, dont_filter=True)

    def log_in(self, response):
        yield FormRequest(response.url, formdata={"key": "open"})


class PagedByPost(Plain):
    async def start(self):
        yield JsonRequest(self.url("/api"), data={"page": 1})

    def parse(self, response):
        yield (data := response.json())
        if data["next"]:
            yield JsonRequest(response.url, data={"page": data["n"] + 1})


class PagedByCursor(Plain):
    async def start(self):
        yield Request(self.url("/api?after=1"), headers={"Authorization": "Bearer key"})

    def parse(self, response):
        yield (data := response.json())
        if data["next"]:
            yield response.request.replace(url=self.url(f"/api?after={data['next']}"))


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


class InlineDownloads(Plain):
    async def item(self, response):
        stock = await download(self, response.follow(response.css("a")[1]))
        yield {"url": response.url, "stock": stock.css("div::text").get()}


class Errbacks(Plain):
    def parse(self, response):
        yield from response.follow_all([f"/gone/{n}" for n in range(SIZE)], errback=self.failed)

    def failed(self, failure):
        super().failed(failure)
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
        self.meta = {"proxy": self.start_urls[0].replace("://", "://ann:key@")}
        yield Request("http://far.test/", meta=self.meta)

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.item, meta=self.meta)


@pytest.mark.parametrize(
    ("spider", "store"),
    across_stores(
        *(Plain, Crawling, FromRobots, FromXml, FromCsv, LoggingIn, PagedByPost, PagedByCursor),
        *(HalfItems, Awaiting, InlineDownloads, Errbacks, Retrying, Media, Proxied),
    ),
)
@pytest.mark.slow(runs=7)
def test_nothing_differs(compare, spider):
    compare(shop, spider, items=SIZE)


@pytest.mark.engine
def test_the_http_cache_serves_a_whole_crawl(compare, tmp_path):
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    stock, ours = compare.both(shop, Plain, **cache)
    assert (ours.items, ours.events) == (stock.items, stock.events)
    assert (len(stock.visits), len(ours.visits)) == (SIZE + 1, 0)


class Fed(RedisSpider):
    name = "fed"
    parse, item, failed = Plain.parse, Plain.item, Plain.failed


@pytest.mark.engine
@pytest.mark.slow(runs=0)
def test_a_redis_spider(serve, crawl, redis):
    site, outcomes = serve(shop()), []
    for own in (STOCK, {"redis_url": redis.url}):
        site.visits = []
        redis.client.rpush("fed:start_urls", json.dumps({"url": site.url()}))
        done = crawl([], path_of(Fed), REDIS_URL=redis.url, MAX_IDLE_TIME_BEFORE_CLOSE=1, **own)
        outcomes.append(Outcome(done, site.visits))
    assert outcomes[0].items.total() == SIZE
    assert_same(*outcomes)
