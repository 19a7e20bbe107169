"""A crawl with no Scrapy and no sockets: the learner, a queue, and a function that answers."""

import heapq
import json
import random
from collections import defaultdict
from itertools import count
from urllib.parse import urljoin

from lxml import html

from scrapy_smartdedup._learner.learner import WALL, Learner
from scrapy_smartdedup._learner.links import Link
from scrapy_smartdedup._pages.page import Page, read_binary, read_markup, read_text
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.cache import CachedParser

PARSER = html.HTMLParser(encoding="utf-8")
MAX_REDIRECTS = 20


class Answer:
    """`body` is text, or bytes for a file."""

    def __init__(self, url, status=200, body="", location=None, is_html=True):
        self.url, self.status, self.body, self.location = url, status, body, location
        is_markup = is_html and isinstance(body, str) and body.strip()
        self.root = html.document_fromstring(body.encode(), PARSER) if is_markup else None

    def read(self):
        if self.status >= 500 or self.status == 429:
            return None
        if self.root is not None:
            return read_markup(self.root)
        return read_text(self.body) if isinstance(self.body, str) else read_binary(self.body)


def follow_everything(answer):
    """A spider yields URLs to fetch, and dicts as items."""
    if answer.root is not None:
        hrefs = answer.root.xpath("//a/@href")
        yield from (urljoin(answer.url, href) for href in hrefs if not href.startswith("#"))
    elif answer.body[:1] == "{" and (after := json.loads(answer.body).get("next")):
        yield urljoin(answer.url, after)


def whole_pages(answer):
    if answer.root is not None:
        yield {"url": answer.url, "text": " ".join(answer.root.itertext())}
    yield from follow_everything(answer)


class Crawl:
    """Keeps `width` requests in flight, which are answered in a seeded random order."""

    def __init__(
        self, fetch, spider=follow_everything, *, depth_first=False, width=8, seed=0, **options
    ):
        self.parse = CachedParser(Aliases(guesses_sessions=False)).parse
        self.learner = Learner(self.parse, **options)
        self._fetch, self._spider, self._depth_first, self._width = (
            fetch,
            spider,
            depth_first,
            width,
        )
        self._random, self._order = random.Random(seed), count()
        self._queue, self._flying, self._seen, self._recent = [], [], set(), {}
        self.parked = defaultdict(lambda: defaultdict(list))  # by site and kind
        self.requests, self.pages, self.items, self.log = [], [], [], []
        self._owed, self._written, self.waited = [], {}, 0

    def run(self, *urls, budget=4000):
        """Sets `ended`: whether it did so by itself."""
        for url in urls:
            self._offer(Link(self._read(url)), 0)
        self.ended = False
        while len(self.requests) < budget and not self.ended:
            while self._owed and len(self._flying) < self._width:
                self._send(*self._owed.pop(), "")
            while self._queue and len(self._flying) < self._width:
                self._leave(*heapq.heappop(self._queue)[-2:])
            if self._flying:
                self._answer(*self._flying.pop(self._random.randrange(len(self._flying))))
            else:
                self.ended = not sum(map(self._review, list(self.parked)))
        return self

    def _read(self, written):
        """A request goes out as it was written, and not in its canonical form."""
        url = self.parse(written)
        self._written.setdefault(url.text, written)
        return url

    def sizes(self, site):
        return {kind: len(links) for kind, links in self.parked[site].items() if links}

    def _offer(self, link, depth):
        key = self.learner.identity(link.url).text
        if key not in self._seen:
            self._seen.add(key)
            self._push(link, depth)
        elif self.learner.found_again(link):
            self._owed.append((link, depth))

    def _push(self, link, depth):
        turn = next(self._order)
        priority, turn = (0, -turn) if self._depth_first else (depth, turn)
        heapq.heappush(self._queue, (priority, self.learner.rank(link), turn, link, depth))

    def _leave(self, link, depth):
        if self.learner.is_replaced(link.url):
            return
        verdict = self.learner.decide(link)
        if verdict is None:
            self._send(link, depth, "")
        elif verdict[0].action == "park":
            self.learner.parked(link, verdict[1])
            self.parked[link.url.netloc][verdict[1]].append((link, depth))

    def _send(self, link, depth, role):
        self.learner.fetching(link.url)
        self._flying.append((link, depth, role))

    def _download(self, link, role):
        url = link.url
        for _ in range(MAX_REDIRECTS):
            self.requests.append(url.text)
            answer = self._fetch(self._written.get(url.text, url.text))
            if not answer.location:
                return url, answer
            url = self._read(urljoin(url.text, answer.location))
            key = self.learner.identity(url).text
            if role != "experiment" and key != self.learner.identity(link.url).text:
                if self.learner.has_fetched(url):
                    break
                self._seen.add(key)
        return url, None

    def _answer(self, link, depth, role):
        learner = self.learner
        final, answer = self._download(link, role)
        status, page = (answer.status, answer.read()) if answer else (302, Page())
        learner.finished(link.url)
        seen = learner.observe(link, final, status, page, role=role)
        if role != "experiment":
            self._recent[link.url.text] = link, depth
            for text in seen.walled:
                self.parked[link.url.netloc][WALL].append(self._recent[text])
            if status < 300:
                self._call_back(link, depth, final, answer, seen)
        self.log.append((link, role, status, seen))
        for experiment in learner.experiments(link.url.netloc):
            self._send(experiment, 0, "experiment")

    def _call_back(self, link, depth, final, answer, seen):
        self.pages.append(final.text)
        for output in self._spider(answer):
            if isinstance(output, dict):
                self.items.append(output)
                self.learner.credit(link, seen, output)
                continue
            url = self._read(output)
            if not self.learner.has_fetched(url):
                self._offer(self.learner.link(url, "", final, seen), depth + 1)

    def _review(self, site):
        review = self.learner.review(site, self.sizes(site))
        self.waited += review.wait
        for kind in review.release:
            for link, depth in self.parked[site].pop(kind):
                self._push(link, depth)
        for kind in review.samples:
            members = self.parked[site][kind]
            link, depth = members.pop(self._random.randrange(len(members)))
            if kind == WALL or not self.learner.has_fetched(link.url):
                self._send(link, depth, "sample")
        return any(review)
