"""Rounds on sites and spiders that are unlike the plain shop."""

import gzip
import json
import re
import secrets
from itertools import count

import pytest
from scrapy import Request, Spider
from support.shop import Shop
from support.sites import Reply, page, prose, redirect

from .test_daily import delivered, item_of, still_there

JSON = {"Content-Type": "application/json"}


def moved(target):
    return Reply("", 301, {"Location": target})


@pytest.mark.parametrize("way", ["slash", "host"])
def test_links_that_redirect(daily_on, way):
    shop = Shop(40)

    def app(visit):
        if way == "slash" and visit.number and not visit.path.endswith("/"):
            return redirect(visit.path + "/")
        if way == "host" and visit.number and visit.host == "127.0.0.1":
            return moved(daily.site.url(visit.path, "www.test"))
        return shop(visit)

    def plain(changes):
        return {path.rstrip("/"): change for path, change in changes.items()}

    daily = daily_on(app, "ByRules")
    daily()
    changes = shop.night(0.05, 0.1, 0.05)
    done = daily()
    assert (plain(daily.changes()), plain(delivered(done))) == (changes, still_there(changes))
    assert "Of a sample of 10" in done.log
    assert len(daily.site.visits) < 55


def test_a_page_that_was_not_there_at_first_is_found(daily_on):
    shop = Shop(150)
    late = {"/product/3": None, "/product/5": redirect("/soon"), "/product/8": moved("/")}

    def app(visit):
        if visit.path == "/soon":
            return page(prose("soon"))
        return late[visit.path] if visit.path in late else shop(visit)

    daily = daily_on(app, "ByRules", experiments=False)
    daily()
    new = dict.fromkeys(late, "new")
    late.clear()
    assert delivered(daily()) == new


@pytest.mark.parametrize("answer", ["page", "error page", "home"])
def test_a_page_is_gone_though_it_is_listed_and_then_comes_back(daily_on, answer):
    shop, hidden = Shop(30), set()

    def app(visit):
        if visit.path == "/sorry":
            return page("Nichts gefunden")
        if visit.number and (visit.number in hidden or visit.number not in shop.products):
            return {"page": page("Nichts da"), "error page": redirect("/sorry")}.get(
                answer, redirect("/")
            )
        return shop(visit)

    daily = daily_on(app, "ByRules")
    daily()
    hidden.add(7)
    shop.products[7].price += 1
    del shop.products[9]
    assert delivered(daily()) == {}
    assert daily.changes() == {"/product/7": "gone", "/product/9": "gone"}
    hidden.clear()
    assert delivered(daily()) == {"/product/7": "new"}


class Fragile(Spider):
    """The price is on the product's page, and the stock on a further one."""

    name = "fragile"

    def parse(self, response):
        yield from response.follow_all(css=".products a", callback=self.product)
        yield from response.follow_all(css="a[href*=list]")

    def product(self, response):
        item = item_of(response)
        if self.settings.getbool("IS_BROKEN"):
            raise ValueError(item)
        if self.settings.getbool("WITH_STOCK"):
            yield Request(
                response.url.replace("product", "stock"),
                self.stock,
                cb_kwargs={**item, "change": None},
            )
        else:
            yield item

    def stock(self, response, **item):
        yield item


def test_a_change_whose_callback_raised_comes_again(daily_on):
    shop = Shop(12)
    daily = daily_on(shop, "recrawl.test_sites.Fragile")
    daily()
    changes = shop.night(0.1, 0.2, 0)
    daily(IS_BROKEN=True, clean=False)
    assert delivered(daily()) == changes


def test_an_item_whose_last_request_failed_comes_again(daily_on):
    shop, down = Shop(40), {"/stock/4", "/stock/5"}

    def app(visit):
        if visit.path in down:
            return Reply("", 400)
        return page(prose(visit.path)) if "stock" in visit.path else shop(visit)

    daily = daily_on(app, "recrawl.test_sites.Fragile", WITH_STOCK=True, experiments=False)
    assert len(daily().items) == 38
    down.clear()
    assert delivered(daily()).keys() == {"/product/4", "/product/5"}


class FromApi(Spider):
    name = "api"

    def parse(self, response):
        yield Request(response.urljoin("/api"), self.listing)

    def listing(self, response):
        data = response.json()
        for edge in data["edges"]:
            yield Request(response.urljoin(f"/product/{edge['node']['id']}"), self.product)
        if data["cursor"]:
            yield Request(response.urljoin(f"/api?after={data['cursor']}"), self.listing)

    def product(self, response):
        yield item_of(response)


class ByPosts(FromApi):
    def parse(self, response):
        for at in range(4):
            yield Request(response.urljoin("/api"), self.listing, "POST", body=str(20 * at))


@pytest.mark.parametrize("spider", ["FromApi", "ByPosts"])
def test_an_api_whose_cursors_expire(daily_on, spider):
    shop = Shop(60)

    def app(visit):
        if visit.path != "/api":
            return shop(visit)
        day, _, at = visit.query.get("after", f"{shop.day}-{int(visit.body or 0)}").partition("-")
        if int(day) != shop.day:
            return Reply("", 400)
        rows = [
            {"node": {"id": n, "price": f"{one.price} EUR"}} for n, one in shop.products.items()
        ]
        end = int(at) + 20
        cursor = f"{day}-{end}" if end < len(rows) and not visit.body else None
        return Reply(json.dumps({"edges": rows[int(at) : end], "cursor": cursor}), 200, JSON)

    daily = daily_on(app, f"recrawl.test_sites.{spider}", experiments=False)
    daily()
    for _ in range(2):
        changes = shop.night(0.05, 0.1, 0.05)
        done = daily()
        assert (daily.changes(), delivered(done)) == (changes, still_there(changes))
        assert "could not be checked" not in done.log
    assert not any("after=1-" in visit.target for visit in daily.site.visits)


class BySlugs(Spider):
    name = "slugs"

    def parse(self, response):
        if response.css(".price"):
            yield item_of(response)
        yield from response.follow_all(css="a")


def test_flat_slugs_and_categories_that_overlap(daily_on):
    prices = dict.fromkeys(range(100), 10)
    shelves = {f"shelf-{n}": list(range(25 * n, 25 * n + 25)) for n in range(4)}
    shelves |= {"sale": [], "gifts": [1, 30, 60]}
    menu = "<nav>" + "".join(f'<a href="/{name}">{name}</a>' for name in shelves) + "</nav>"

    def app(visit):
        name = visit.path[1:]
        if name in shelves:
            rows = "".join(
                f'<tr><td><a href="/thing-{n}">{prose(n, 1)[:20]}</a><td><a href="/acme">Acme</a>'
                f"<td>{prices[n]} EUR"
                for n in shelves[name]
            )
            content = f"<h1>{name}</h1><table>{rows}</table>"
        elif name.startswith("thing"):
            n = int(name[6:])
            content = f'<p>{prose(n)}</p><p class="price">{prices[n]}</p>' if n in prices else None
        else:
            content = f"<p>{prose(name)}</p>"
        return content and f"<html><body>{menu}<main>{content}</main></body></html>"

    daily = daily_on(app, "recrawl.test_sites.BySlugs")
    daily()
    prices |= {100: 5, 101: 5, 7: 11, 77: 11}
    shelves["sale"].append(100)
    shelves["gifts"].append(101)
    new, changed = ["/thing-100", "/thing-101"], ["/thing-7", "/thing-77"]
    assert delivered(daily()) == dict.fromkeys(new, "new") | dict.fromkeys(changed, "changed")
    assert len(daily.site.visits) < 40


def test_rows_with_a_figure_that_changes_daily(daily_on):
    shop = Shop(100, etags=False)

    def app(visit):
        reply = shop(visit)
        if visit.path == "/list":
            return reply.replace("</li>", f" <i>Vor {shop.day} Tagen</i></li>")
        return reply.replace("</h1>", f"</h1><p>Added {shop.day} days ago</p>")

    daily = daily_on(app, "ByRules", experiments=False)
    daily()
    changes = shop.night(0, 0.03, 0)
    assert delivered(daily()) == changes
    assert len(daily.site.visits) < 70


def test_a_maintenance_page_changes_nothing(daily_on):
    shop = Shop(30)
    daily = daily_on(shop, "ByRules")
    daily()
    daily.site.app = lambda _: page("Wir sind gleich wieder da")
    for _ in range(2):
        done = daily()
        assert (delivered(done), daily.changes()) == ({}, {})
        assert "could not be checked" in done.log
    daily.site.app, changes = shop, shop.night(0.1, 0.1, 0.1)
    assert (delivered(daily()), daily.changes()) == (still_there(changes), changes)


def test_a_gzipped_index_of_sitemaps(daily_on):
    shop = Shop(60)

    def app(visit):
        if visit.number:
            return shop(visit)
        xml = f"<sitemapindex><sitemap><loc>{url('/part.gz')}</loc></sitemap></sitemapindex>"
        if visit.path == "/part.gz":
            entries = (
                f"<url><loc>{url(f'/product/{n}')}</loc><lastmod>{one.edition}</lastmod></url>"
                for n, one in shop.products.items()
            )
            xml = f"<urlset>{''.join(entries)}</urlset>"
            return Reply(gzip.compress(xml.encode()), headers={"Content-Type": "application/gzip"})
        return Reply(xml, headers={"Content-Type": "text/xml"})

    daily = daily_on(app, "FromSitemap", experiments=False)
    url = daily.site.url
    daily()
    changes = shop.night(0.03, 0, 0.03, edited=0.05)
    assert (delivered(daily()), daily.changes()) == (still_there(changes), changes)


@pytest.mark.parametrize("spider", ["Products", "ByRules"], ids=["a token", "the rank"])
def test_links_that_are_spelled_anew(daily_on, spider):
    shop = Shop(60)

    def app(visit):
        reply, token, ranks = shop(visit), secrets.token_hex(5), count()
        mark = (lambda: token) if spider == "Products" else (lambda: next(ranks))
        reply.body = re.sub(r'"/product/\d+', lambda link: f"{link[0]}?at={mark()}", reply.body)
        return reply

    daily = daily_on(app, spider)
    daily()
    changes = shop.night(0.05, 0, 0.03)
    shop.products[2].price += 1
    changes["/product/2"] = "changed"
    assert (delivered(daily()), daily.changes()) == (still_there(changes), changes)
    assert len(daily.site.visits) < 50


def test_pages_that_met_a_challenge_are_fetched_again(daily_on):
    shop, asked = Shop(30), count()

    def app(visit):
        is_closed = visit.number and 8 <= next(asked) < 16
        return page("Einen Moment bitte") if is_closed else shop(visit)

    done = daily_on(app, "ByRules", experiments=False, CONCURRENT_REQUESTS=1)()
    assert [item["change"] for item in done.items if item["price"]] == ["new"] * 30


class EveryText(Spider):
    name = "every text"

    def parse(self, response):
        yield {"url": response.url, "text": " ".join(response.css("body ::text").getall())}
        yield from response.follow_all(css="a")


def test_views_that_yield_items_do_not_make_listings_of_their_pages(daily_on):
    names = set(range(60))

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [(f"/wiki/{n}", prose(n, 1)) for n in sorted(names)])
        views = [(f"{visit.path}?view={name}", name) for name in ("print", "source", "plain")]
        return page(prose(visit.path), views) if visit.number in names else None

    daily = daily_on(app, "recrawl.test_sites.EveryText", allowance=0, audit=0)
    daily()
    before, table = len(daily.site.visits), {one["url"] for one in daily.table()}
    assert any("view=" in url for url in table)
    daily()
    assert len(daily.site.visits) < before / 3
    assert {one["url"] for one in daily.table()} >= table
    removed = int(min(url for url in table if "view=" in url).split("/")[-1].partition("?")[0])
    names.remove(removed)
    daily(full_round=True)
    assert not [one for one in daily.table() if re.search(rf"/wiki/{removed}\b", one["url"])]
