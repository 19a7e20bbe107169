import random
from html import escape
from types import SimpleNamespace
from urllib.parse import urlencode

from support.sites import prose

from adaptive.frugal import simulate

FLAG = (False, True)


def link(target, label):
    return f'<a href="{escape(target)}">{label}</a>'


def title(subject):
    return " ".join(prose(("title", subject), 1).split()[:3])


def word(subject):
    return title(subject).split()[0]


def slug(text):
    return text.lower().replace(" ", "-")


def with_query(target, **query):
    pairs = urlencode({name: value for name, value in query.items() if value}, safe="/")
    return target + ("&" if "?" in target else "?") * bool(pairs) + pairs


def shuffled(rows, order):
    return random.Random(order).sample(rows, len(rows)) if order else rows


def pager(style, url_of, at, rows, per_page):
    last = -(-rows // per_page)
    near = [n for n in range(1, last + 1) if n != at and (abs(n - at) <= 2 or style == "all")]
    numbers = "".join(link(url_of(n), n) for n in near if style != "arrows")
    if style in ("all", "window"):
        return numbers
    before = link(url_of(at - 1), "Previous") if at > 1 else ""
    return before + numbers + (link(url_of(at + 1), "Next") if at < last else "")


class GeneratedSite:
    """A subclass draws its design from `CHOICES`, and gives `start` and `wanted` when it is built.

    A page is a method and its arguments. It can be fetched once `route` has given it a URL.
    """

    CHOICES = ()

    def __init__(self, seed):
        self.random = random.Random(seed)
        choices = {"has_classes": FLAG, "depth_first": FLAG, **dict(self.CHOICES)}
        self.design = SimpleNamespace(**{k: self.random.choice(v) for k, v in choices.items()})
        self._routes, self._served = {}, set()
        self.start, self.wanted = self.build()

    def route(self, target, *page):
        self._routes[target] = page
        return target

    def unrouted(self, visit):
        return None

    def answer(self, visit):
        if not (page := self._routes.get(visit.target)):
            return self.unrouted(visit)
        self._served.add(page)
        return page[0](*page[1:])

    def html(self, heading, **parts):
        body = "".join(
            f'<div class="{name}">{part}</div>' if self.design.has_classes else f"<div>{part}</div>"
            for name, part in parts.items()
        )
        body = f"<h1>{heading}</h1>{body}<p>{prose('footer', 1)}</p>"
        return f"<html><head><title>{heading}</title></head><body>{body}</body></html>"

    def crawl(self, budget=4000, **settings):
        """The crawl, and the wanted pages that it fetched under none of their URLs."""

        def lost(_):
            return [one for one in self.wanted if self._routes[one] not in self._served]

        settings |= {"depth_first": self.design.depth_first, "report": lost}
        crawl = simulate(self.answer, start=self.start, budget=budget, **settings)
        return crawl, crawl.report
