"""Crawl a site of `support.sites` with the driver, in place of Scrapy and a server."""

from types import SimpleNamespace
from urllib.parse import urlsplit

from support.sites import Reply, Visit

from adaptive.driver import Answer, Crawl, follow_everything

ORIGIN = "http://a.test"


def answers_of(app):
    def fetch(url):
        parts = urlsplit(url)
        target = parts.path + "?" * bool(parts.query) + parts.query
        try:
            reply = app(Visit(target, "GET", {"Host": parts.netloc}, b""))
        except (LookupError, TypeError, ValueError):  # as a server would, for a made-up address
            reply = Reply("", 500)
        if not isinstance(reply, Reply):
            reply = Reply("Nothing here", 404) if reply is None else Reply(reply)
        is_html = "html" in reply.headers.get("Content-Type", "html")
        return Answer(url, reply.status, reply.body, reply.headers.get("Location"), is_html)

    return fetch


class Simulation:
    """Stands in for the fixtures `serve` and `crawl`, where a test needs nothing of Scrapy's."""

    def serve(self, app):
        self._app, self.visits = app, []
        return self

    def url(self, target="/"):
        return ORIGIN + target

    def _answer(self, visit):
        self.visits.append(visit)
        return self._app(visit)

    def crawl(self, url, **settings):
        """As `support.spiders.Follow` would, in the order that the settings ask for."""

        def spider(answer):
            text = answer.root.findtext(".//div") if answer.root is not None else None
            yield {"url": answer.url, "text": text}
            yield from follow_everything(answer)

        order = {"depth_first": "DEPTH_PRIORITY" not in settings}
        done = simulate(self._answer, spider, start=url.removeprefix(ORIGIN), **order)
        assert done.ended
        stats = {"smartdedup/release/probe": sum(role == "sample" for _, role, *_ in done.log)}
        pages = [page.removeprefix(ORIGIN) for page in done.pages]
        return SimpleNamespace(pages=pages, items=done.items, stats=stats)


def simulate(app, spider=follow_everything, *, start="/", budget=3000, **options):
    """The crawl, with `targets`: those of the pages that reached the spider."""
    crawl = Crawl(answers_of(app), spider, **options).run(ORIGIN + start, budget=budget)
    crawl.targets = {url.removeprefix(ORIGIN) for url in crawl.pages}
    return crawl
