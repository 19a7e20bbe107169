"""A shop that changes overnight, for the tests and benchmarks of recrawls."""

import random
import secrets
import time
from dataclasses import dataclass
from zlib import crc32

from support.sites import Reply, prose, redirect

PER_PAGE = 24


@dataclass
class Product:
    price: int
    edition: int = 0  # of its description, which no listing shows


class Shop:
    """Newest first, so that each new product moves all the others along the listing."""

    def __init__(self, size, *, etags=True, noisy=False, removal="404", seed=1):
        self.etags, self.noisy, self.removal = etags, noisy, removal
        self.pick = random.Random(seed)
        self.products = {n: Product(self.pick.randrange(10, 500)) for n in range(1, size + 1)}
        self.last = size
        self.day = 1

    def night(self, new=0.02, repriced=0.02, removed=0.01, edited=0.0):
        """What has become of each page, by its path."""
        self.day += 1
        size, changes = len(self.products), {}
        chosen = iter(self.pick.sample(sorted(self.products), size))
        for n in (next(chosen) for _ in range(round(size * removed))):
            del self.products[n]
            changes[n] = "gone"
        for n in (next(chosen) for _ in range(round(size * repriced))):
            self.products[n].price += 1
            changes[n] = "changed"
        for n in (next(chosen) for _ in range(round(size * edited))):
            self.products[n].edition += 1
            changes[n] = "changed"
        for _ in range(round(size * new)):
            self.last += 1
            self.products[self.last] = Product(self.pick.randrange(10, 500))
            changes[self.last] = "new"
        return {f"/product/{n}": change for n, change in changes.items()}

    def link(self, n):
        return f'<a href="/product/{n}">{prose(-n, 1)[:20]}</a>'

    def listing(self, at):
        numbers = sorted(self.products, reverse=True)
        rows = "".join(
            f"<li>{self.link(n)} <span>{self.products[n].price} EUR</span></li>"
            for n in numbers[(at - 1) * PER_PAGE : at * PER_PAGE]
        )
        more = f'<a href="/list?page={at + 1}">next</a>' * (at * PER_PAGE < len(numbers))
        return f'<ul class="products">{rows}</ul><p class="pager">{more}</p>'

    def product(self, n):
        one = self.products[n]
        related = "".join(f"<li>{self.link(k)}</li>" for k in self.related(n))
        return (
            f'<h1>{prose(-n, 1)[:20]}</h1><p class="price">{one.price} EUR</p>'
            f'<p class="text">{prose((n, one.edition))}</p><ul class="related">{related}</ul>'
        )

    def related(self, n):
        return sorted({random.Random(n * 4 + k).randrange(1, n + 1) for k in range(4)} - {n})

    def frame(self, content):
        side = ""
        if self.noisy:
            links = "".join(f"<li>{self.link(n)}</li>" for n in random.sample([*self.products], 4))
            side = (
                f'<div class="side"><ul>{links}</ul><p>{prose(secrets.token_hex(4), 1)}</p></div>'
                f"<footer>Day {self.day}, {time.strftime('%H:%M:%S')}</footer>"
            )
        return f'<html><body><a href="/">Shop</a><main>{content}</main>{side}</body></html>'

    def __call__(self, visit):
        if visit.path == "/":
            content = f'<p>{prose("home")}</p><a href="/list?page=1">All products</a>'
        elif visit.path == "/list":
            content = self.listing(int(visit.query["page"]))
        elif visit.number in self.products:
            content = self.product(visit.number)
        elif self.removal == "page":
            return self.frame(f"<h1>Nichts unter {visit.path} gefunden</h1>")
        else:
            return (
                redirect("/list?page=1")
                if self.removal == "redirect"
                else Reply("", int(self.removal))
            )
        if not self.etags:
            return self.frame(content)
        headers = {"ETag": '"1"' if self.etags == "constant" else f'"{crc32(content.encode()):x}"'}
        if visit.headers.get("If-None-Match") == headers["ETag"]:
            return Reply("", 304, headers)
        return Reply(self.frame(content), 200, headers)
