import random
from functools import partial

from support.sites import prose

from .base import FLAG, GeneratedSite, link, pager, shuffled, slug, title, with_query, word

PRODUCTS = range(1, 121)
FILTERS = "red blue green wool silk sale new big".split()


def price(n):
    return f"{n * 7 % 90 + 9}.99"


class Shop(GeneratedSite):
    CHOICES = (
        ("product_url", ("id", "slug", "nested", "query")),
        ("page_url", ("number", "from zero", "offset", "path", "cursor")),
        ("pager", ("arrows", "all", "window", "both")),
        ("per_page", (3, 5, 12)),
        ("label", ("title", "picture", "details", "model")),
        ("description", ("long", "short", "shared")),
        ("has_filters", FLAG),
        ("has_orders", FLAG),
        ("has_related", FLAG),
        ("has_cart", FLAG),
    )

    def build(self):
        names = [word(("category", n)) for n in range(5)]
        self.category = {n: self.random.choice(names + names[:1] * 3) for n in PRODUCTS}
        self.nav = "".join(link(self.url(name, (), "", 1), name) for name in names)
        return self.route("/", self.home), [self.product_url(n) for n in PRODUCTS]

    def name(self, n):
        return f"Model {n * 37 % 1000}" if self.design.label == "model" else title(n)

    def product_url(self, n):
        target = {
            "id": f"/p/{n}",
            "slug": f"/{slug(title(n))}.html",
            "nested": f"/c/{self.category[n]}/{n}-{word(n)}",
            "query": f"/index.php?id={n}&route=product",
        }[self.design.product_url]
        return self.route(target, self.product, n)

    def url(self, category, filters, order, at, added=0):
        size, cursor = self.design.per_page, random.Random(f"{category}{at}").randbytes(6).hex()
        page = {
            "number": f"?page={at}",
            "from zero": f"?page={at - 1}",
            "offset": f"?limit={size}&start={(at - 1) * size}",
            "path": f"/page/{at}",
            "cursor": f"?after={cursor}",
        }[self.design.page_url]
        query = {**dict.fromkeys(filters, "on"), "sort": order, "add": added}
        target = with_query(f"/c/{category}" + page * (at > 1), **query)
        return self.route(target, self.listing, category, filters, order, at)

    def rows(self, numbers, cart=None):
        rows = []
        for n in numbers:
            target, name = self.product_url(n), self.name(n)
            own = {
                "picture": link(target, f'<img src="/i/{n}.jpg">'),
                "details": f"{name} {link(target, 'Details')}",
            }.get(self.design.label, link(target, name))
            add = link(cart(n), "Add to cart") if cart and self.design.has_cart else ""
            rows.append(f"<li>{own} <span>{price(n)}</span> {add}</li>")
        return f"<ul>{''.join(rows)}</ul>"

    def home(self):
        return self.html("Shop", nav=self.nav, main=prose("home"), rows=self.rows(PRODUCTS[::25]))

    def product(self, n):
        design = self.design
        text = {"long": prose(n), "short": prose(n, 1), "shared": prose("all")}[design.description]
        picture = f'<img src="/i/{n}.jpg">' * (design.label == "picture")
        related = self.rows(random.Random(n).sample(PRODUCTS, 3) * design.has_related)
        main = f"{text}<p>{price(n)}</p>{picture}"
        return self.html(self.name(n), nav=self.nav, main=main, related=related)

    def listing(self, category, filters, order, at):
        design, url_of = self.design, partial(self.url, category, filters, order)
        found = [n for n in PRODUCTS if self.category[n] == category]
        for name in filters:
            found = [n for n in found if random.Random(f"{name}{n}").random() < 0.7]
        toggled = {
            name: tuple(sorted({*filters} ^ {name})) for name in FILTERS * design.has_filters
        }
        orders = ("price", "name", "date") * design.has_orders
        shown = shuffled(found, order)[(at - 1) * design.per_page :][: design.per_page]
        return self.html(
            category,
            nav=self.nav,
            filters="".join(link(self.url(category, v, order, 1), k) for k, v in toggled.items()),
            orders="".join(link(self.url(category, filters, one, at), one) for one in orders),
            count=f"{len(found)} results",
            rows=self.rows(shown, partial(url_of, at)),
            pager=pager(design.pager, url_of, at, len(found), design.per_page),
        )
