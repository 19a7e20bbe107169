import random
from datetime import date, timedelta
from functools import partial

from support.sites import prose

from .base import FLAG, GeneratedSite, link, pager, slug, title, with_query, word

POSTS = range(110, 0, -1)


def day_of(n):
    return date(2020, 1, 1) + timedelta(days=11 * n)


def tags_of(n):
    return [word(("tag", one)) for one in random.Random(n).sample(range(20), 2)]


class Blog(GeneratedSite):
    CHOICES = (
        ("spelling", ("dated", "id", "slug", "tagged")),
        ("listing_shows", ("title", "excerpt", "whole")),
        ("label", ("title", "title", "more", "date")),
        ("content", ("long", "short", "photo")),
        ("neighbours", ("none", "titled", "labelled")),
        ("pager", ("arrows", "window")),
        ("per_page", (1, 4, 10)),
        ("has_tags", FLAG),
        ("has_archive", FLAG),
        ("has_share_links", FLAG),
    )

    def build(self):
        months = sorted({f"{day_of(n):%Y/%m}" for n in POSTS})[-12:] * self.design.has_archive
        self.side = "".join(f"<li>{link(self.url(month), month)}</li>" for month in months)
        return self.url(""), [self.post_url(n) for n in POSTS]

    def url(self, folder, at=1):
        target = "/" + f"{folder}/" * bool(folder) + f"page/{at}/" * (at > 1)
        return self.route(target, self.listing, folder, at)

    def post_url(self, n, share=""):
        name = slug(title(n))
        target = {
            "dated": f"/{day_of(n):%Y/%m/%d}/{name}/",
            "id": f"/?p={3 * n}",
            "slug": f"/{name}/",
            "tagged": f"/{tags_of(n)[0]}/{name}-{n}.html",
        }[self.design.spelling]
        return self.route(with_query(target, share=share), self.post, n)

    def content(self, n):
        contents = {"long": prose(n, 4), "short": prose(n, 1), "photo": f'<img src="/up/{n}.jpg">'}
        return contents[self.design.content]

    def tags(self, n):
        return "".join(link(self.url(f"tag/{t}"), t) for t in tags_of(n) * self.design.has_tags)

    def row(self, n):
        labels = {"title": title(n), "date": f"{day_of(n):%d %B %Y}", "more": "Read more"}
        labels[self.design.label] = link(self.post_url(n), labels[self.design.label])
        texts = {"title": "", "excerpt": prose(n, 1)[:30], "whole": self.content(n)}
        return (
            f"<article><h2>{labels['title']}</h2><time>{labels['date']}</time>"
            f"<p>{texts[self.design.listing_shows]}</p>{labels['more']}"
            f"<footer>{self.tags(n)}</footer></article>"
        )

    def listing(self, folder, at):
        size, names = self.design.per_page, lambda n: [f"tag/{tag}" for tag in tags_of(n)]
        found = [n for n in POSTS if folder in ("", f"{day_of(n):%Y/%m}", *names(n))]
        return self.html(
            f"Posts {folder}",
            nav=link("/", "Home"),
            main="".join(map(self.row, found[(at - 1) * size :][:size])),
            pager=pager(self.design.pager, partial(self.url, folder), at, len(found), size),
            side=self.side,
        )

    def post(self, n):
        design, neighbours = self.design, ""
        for other, label in ((n - 1, "Previous post"), (n + 1, "Next post")):
            if design.neighbours != "none" and other in POSTS:
                is_titled = design.neighbours == "titled"
                neighbours += link(self.post_url(other), title(other) if is_titled else label)
        ways = ("mail", "print", "chat") * design.has_share_links
        return self.html(
            title(n),
            nav=link("/", "Home"),
            main=f"<p>{self.content(n)}</p>",
            tags=self.tags(n),
            share="".join(link(self.post_url(n, way), way) for way in ways),
            neighbours=neighbours,
            side=self.side,
        )
