"""Pages that say little are still fetched when the spider plainly wants them."""

import datetime

import pytest
from scrapy import Request
from scrapy.spiders import SitemapSpider
from support.sites import page, prose

from .harness import Plain, across_stores, as_json, as_xml

SIZE = 120
DAYS = [datetime.date(2024, 3, 1) + datetime.timedelta(n) for n in range(SIZE)]


def site():
    def app(visit):
        match visit.path.split("/")[1]:
            case "api":
                return as_json({"in_stock": int(visit.query["id"]) % 3})
            case "day" | "bulletin":
                return page("Rain" if visit.path.endswith("7") else "Nothing to report")
            case "map.xml":
                origin = f"http://{visit.headers['Host']}"
                urls = "".join(f"<url><loc>{origin}/bulletin/{day}</loc></url>" for day in DAYS)
                return as_xml(f"<urlset>{urls}</urlset>")
            case "p":
                size = visit.query.get("size", "")
                price = 100 + 10 * visit.number + "_sml".index(size or "_")
                sizes = [(f"/p/{visit.number}?size={one}", one.upper()) for one in "sml"]
                return page(
                    f"<h2>{prose(visit.path, 1)}</h2>{prose(visit.number, 9)}<b>{price}</b>", sizes
                )
        return page(prose("home"), [(f"/p/{n}", prose(f"/p/{n}", 1)) for n in range(SIZE // 4)])

    return app


class ComposedIds(Plain):
    def parse(self, response):
        yield from response.follow_all([f"/api/stock?id={n}" for n in range(SIZE)], self.item)

    def item(self, response):
        yield {"url": response.url, **response.json()}


class ComposedDays(Plain):
    def parse(self, response):
        yield from response.follow_all([f"/day/{day}" for day in DAYS], self.item)


class Bulletins(SitemapSpider):
    name = "bulletins"
    parse = Plain.item

    def __init__(self, start_urls):
        super().__init__()
        self.sitemap_urls = [start_urls[0] + "map.xml"]


class SizeVariants(Plain):
    def item(self, response):
        yield {"name": response.css("h2::text").get(), "price": response.css("b::text").get()}
        yield from self.parse(response)


class StartsWithReferer(Plain):
    async def start(self):
        for day in DAYS:
            yield Request(self.url(f"/day/{day}"), self.item, headers={"Referer": self.url("/")})


@pytest.mark.parametrize(
    ("spider", "store"),
    across_stores(ComposedIds, ComposedDays, Bulletins, SizeVariants, StartsWithReferer),
)
@pytest.mark.slow(runs=2)
def test_none_is_parked(compare, spider):
    compare(site, spider, items=SIZE, ignored_headers=["Referer"])


class Chained(Plain):
    def parse(self, response):
        yield from self.item(response)
        yield from response.follow_all(css="a")


@pytest.mark.parametrize(("wording", "store"), across_stores("Discount", "Account balance"))
def test_a_dated_chain_that_differs_in_one_number_is_not_cut(compare, wording):
    def app(visit):
        at = (
            (datetime.date.fromisoformat(visit.path[5:]) - DAYS[0]).days + 1
            if visit.path[5:]
            else 0
        )
        return page(
            f"{wording}: {at * 37 % 101}", [f"/day/{day}" for day in DAYS[at : at + 1] if at < 60]
        )

    compare(lambda: app, Chained, items=61)


class Warehouses(Plain):
    def targets(self):
        return [f"/stock/{n}{query}" for n in range(40) for query in ("", "?warehouse=north")]

    def parse(self, response):
        yield from response.follow_all(self.targets(), self.item)


class WarehousesAtStart(Warehouses):
    async def start(self):
        for target in self.targets():
            yield Request(self.url(target), self.item)


@pytest.mark.parametrize(("spider", "store"), across_stores(Warehouses, WarehousesAtStart))
@pytest.mark.slow(runs=1)
def test_a_part_that_the_spider_adds_is_kept_though_it_seldom_matters(compare, spider):
    def app(visit):
        return page(prose(visit.target if visit.number == 20 else visit.path))

    compare(lambda: app, spider, items=80, CONCURRENT_REQUESTS=2)


class Paging(Plain):
    def parse(self, response):
        yield from ({"text": text} for text in response.css("p::text").getall())
        yield from response.follow_all(css="a")


def test_a_second_page_is_fetched_though_each_first_one_equals_its_listing(compare):
    def app(visit):
        if visit.path == "/":
            return page("", [(f"/tag/{n}", prose(n, 1)) for n in range(30)])
        at, last = int(visit.query.get("page", 1)), 2 if visit.number == 15 else 1
        links = [(f"?page={n}", str(n)) for n in range(1, last + 1)]
        return page(f"<p>{prose((visit.number, at))}</p>", links)

    stock, ours = compare.both(lambda: app, Paging, CONCURRENT_REQUESTS=2)
    assert len(stock.items) == 31
    assert set(ours.items) == set(stock.items)
