"""The way of a response: it is read once, and goes to the learner and the chains."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from traceback import format_exc
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from .._policy.decision import DROP, Decision
from .._errors import StoreError
from .._learner.learner import Learner, Observation
from .._learner.links import COMPOSED, Link, Position
from .._pages.page import Page
from .._settings.config import Config
from .._learner.rules.chains import Chains, Step
from .._urls.canonical import Url
from .events.alerts import Alerts
from .._policy.candidate import Candidate
from .events.decisions import DecisionStream
from .._learner.rules.requests import Experiments, RecentRequests
from .events.failures import Failures
from .._policy.note import EXPERIMENT, OURS, REFETCH, SAMPLE
from .pages import read_page
from .._learner.rules.observing import Refetch
from .requests import FRUITFUL, REPEATS, SWITCH, RequestReader
from .job.storage import Storage


@dataclass(eq=False)
class _Download:
    """What is known of a request while it and its callback are under way."""

    candidate: Candidate
    is_scheduled: bool  # as against a download that a callback or a pipeline made by itself
    link: Link | None = None
    observation: Observation | None = None
    has_news: bool = False
    page: Page | None = None
    is_done: bool = False  # its callback has yielded all that it had


def _withheld(response: Response, **_: Any) -> None:
    """The callback of a page that the spider is not to see."""


def is_in(response: Response, value: str) -> bool:
    return value.encode(errors="replace") in response.body


def withhold(response: Response, request: Request) -> None:
    meta = {**request.meta, "handle_httpstatus_all": True}  # or its errback would be called
    response.request = request.replace(callback=_withheld, meta=meta)


class Responses:
    def __init__(
        self,
        config: Config,
        *,
        parse: Callable[[str], Url],
        reader: RequestReader,
        learner: Learner | None,
        chains: Chains | None,
        recent: RecentRequests,
        refetch: Refetch | None,
        experiments: Experiments,
        failures: Failures,
        decisions: DecisionStream,
        alerts: Alerts,
        storage: Storage,
        has_scheduler: bool,
    ) -> None:
        self._config = config
        self._parse = parse
        self._reader = reader
        self._learner = learner
        self._chains = chains
        self._recent = recent
        self._refetch = refetch
        self._experiments = experiments
        self._failures = failures
        self._decisions = decisions
        self._alerts = alerts
        self._storage = storage
        self._has_scheduler = has_scheduler
        self._downloads: WeakKeyDictionary[Request, _Download] = WeakKeyDictionary()
        self._by_page: WeakValueDictionary[str, _Download] = WeakValueDictionary()

    def began(self, request: Request, one: Candidate) -> None:
        """Our scheduler has handed the request to the engine."""
        self._downloads[request] = _Download(one, is_scheduled=True)
        if self._learner and one.url.host:
            self._learner.fetching(one.url)

    def ended(self, request: Request) -> None:
        """Its callback's output has been handled."""
        url = self._downloads.pop(request).candidate.url
        if self._learner and url.host:
            self._learner.finished(url)

    def reading_of(
        self, request: Request
    ) -> tuple[Candidate | None, Page | None, Observation | None]:
        """What was read of a response to a request of our scheduler's."""
        download = self._downloads.get(request)
        if not (download and download.is_scheduled):
            return None, None, None
        return download.candidate, download.page, download.observation

    def is_done(self, request: Request) -> bool:
        return self._downloads[request].is_done

    def failure_of(self, request: Request) -> str | None:
        return self._failures.causes.get(request) if self._failures.causes else None

    def _download_of(self, request: Request) -> _Download:
        if (download := self._downloads.get(request)) is None:
            one = self._reader.read(request)
            is_scheduled = one.note.url == one.raw and not self._has_scheduler
            download = self._downloads[request] = _Download(one, is_scheduled)
        return download

    def link_to(self, one: Candidate) -> Link:
        """A request that a callback has just made, as the learner sees it."""
        if not (self._learner and one.parent):
            return Link(one.url, one.parent, one.callback)
        page = self._by_page.get(one.parent.text)
        try:
            return self._learner.link(
                one.url, one.callback, one.parent, page.observation if page else None
            )
        except StoreError:
            raise
        except Exception:  # raised into Scrapy, it would lose the request
            message = "A link could not be judged, so it is followed. Please report this:\n%s"
            self._alerts.say_once(logging.ERROR, message, format_exc())
            return Link(one.url, one.parent, one.callback, str(Position(COMPOSED)))

    def _followed(self, one: Candidate) -> Link:
        """The link that was followed, before any redirect on the same site."""
        hops = (url for url in map(self._parse, one.redirects) if url.netloc == one.url.netloc)
        return Link(next(hops, one.url), one.parent, one.callback, one.note.place)

    def received(self, response: Response, request: Request) -> None:
        """By now the body is decompressed, and retries and redirects are behind it."""
        download = self._download_of(request)
        one, status = download.candidate, response.status
        if not one.is_page:
            return
        request.meta.pop(REPEATS, None)
        is_link = download.is_scheduled or one.note.url == one.raw or one.note.role == EXPERIMENT
        is_read = is_link and one.method == "GET" and one.url.host
        page, is_walled = None, False
        if is_read and (self._learner or one.note.step):
            page = download.page = read_page(
                response, self._decisions.count, is_exact=self._config.recrawl
            )
        if one.note.role in OURS and one.note.role != EXPERIMENT:
            return self._decisions.downloaded(request, "experiment")
        if is_read and self._chains and one.note.step:
            self._chains.arrive(one.url, one.parent, Step(*one.note.step[:2]), page)
        if is_read and self._learner:
            with self._storage:
                is_walled = self._observe(self._learner, download, page, response, request)
        if not download.link:
            self._announce(request, status, "fetched")
        if (
            status >= 400
            and download.is_scheduled
            and not (is_walled or one.note.role == EXPERIMENT)
        ):
            self._failures.answered(request, status)

    def _observe(
        self,
        learner: Learner,
        download: _Download,
        page: Page | None,
        response: Response,
        request: Request,
    ) -> bool:
        """Whether the request met a wall, and is parked to be fetched again."""
        one, role = download.candidate, download.candidate.note.role
        link = download.link = self._followed(one)
        if role == EXPERIMENT:
            learner.answered(link.url, response.status, page)
            self._decisions.downloaded(request, "experiment")
            self._experiments.run(link.url.netloc)
            return False
        seen = learner.observe(link, one.url, response.status, page, is_sample=role == SAMPLE)
        download.observation = seen
        self._by_page[one.url.text] = download
        news = None if page is None else 0 if self._config.evidence == "items" else seen.news
        download.has_news = bool(news)
        verdict = "fetched" if page is None else seen.verdict
        self._announce(request, response.status, verdict, seen.pattern, news)
        self._flag_repeat(seen, one, response, request)
        self._heed_spider(request)
        # A cached answer would come again, and a cache is often there to spare the site.
        is_repeatable = request.meta.get(SWITCH, True) and "cached" not in response.flags
        if download.is_scheduled and is_repeatable and not one.item_part:
            self._recent.add(link.url.text, request, one)
        is_walled = bool(self._refetch and link.url.text in self._refetch.park(seen.walled))
        if is_walled and role == REFETCH:  # the spider has seen that answer once
            withhold(response, request)
        self._experiments.run(link.url.netloc)
        return is_walled

    def _announce(
        self,
        request: Request,
        status: int,
        verdict: str,
        pattern: str | None = None,
        news: int | None = None,
    ) -> None:
        if status >= 400:
            self._decisions.downloaded(request, "http_error", pattern, figure=status)
        else:
            self._decisions.downloaded(request, verdict, pattern, news)

    def _flag_repeat(
        self, seen: Observation, one: Candidate, response: Response, request: Request
    ) -> None:
        if not seen.repeats:
            return
        request.meta[REPEATS] = seen.repeats
        self._decisions.count("repeats")
        may_withhold = self._config.drop_repeats and one.is_plain_get and not one.item_part
        if may_withhold and self._decisions.skip(request, Decision(DROP, "repeat", seen.repeats)):
            withhold(response, request)

    def redirected(self, request: Request, one: Candidate, *, is_followed: bool) -> None:
        """A redirect has come back as `request`. If it leads nowhere new, its origin was dry."""
        self._decisions.downloaded(request.replace(url=one.redirects[-1]), "redirect")
        if not is_followed:
            self.redirect_refused(request, one)

    def redirect_refused(self, request: Request, one: Candidate) -> None:
        origin = self._parse(one.redirects[-1])
        if not (self._learner and origin.host and one.method == "GET"):
            return
        link = self._followed(one)
        link = link._replace(url=origin) if link.url == one.url else link
        seen = self._learner.observe(link, one.url, 302, Page(), is_sample=one.note.role == SAMPLE)
        if self._refetch:
            self._recent.by_url.put(link.url.text, (request, one))
            self._refetch.park(seen.walled)

    def failed(self, request: Request, exception: Exception) -> None:
        """Retries are behind it, so the download has failed for good."""
        download, name = self._download_of(request), type(exception).__name__
        if not download.candidate.is_page:
            return
        note, is_refused = download.candidate.note, isinstance(exception, IgnoreRequest)
        if note.role in OURS:
            self._decisions.downloaded(request, "ignored" if is_refused else "experiment", name)
            return  # the spider never asked for it, so nothing is lost
        self._decisions.downloaded(request, "ignored" if is_refused else "failed", name)
        if download.is_scheduled and not is_refused:
            self._failures.add(request, name)

    def scraped(self, item: Any, response: Any) -> None:
        """An item is evidence for the page that it came from."""
        request = getattr(response, "request", None)
        download = self._downloads.get(request) if request else None
        if not (self._learner and request and download and download.link and download.observation):
            return
        if not ItemAdapter.is_item(item):
            self._alerts.say_once(
                logging.WARNING, "%s is no item, so it is no evidence", type(item)
            )
            return
        with self._storage:
            is_in_body = partial(is_in, response)
            link, seen = download.link, download.observation
            is_new = self._learner.credit(link, seen, ItemAdapter(item), is_in_body)
            if is_new and not download.has_news:
                download.has_news = True
                self._decisions.new_by_item(request)

    def page_done(self, request: Request) -> None:
        """Its callback has yielded all that it had."""
        self._heed_spider(request)
        if download := self._downloads.get(request):
            download.is_done = True
        if self._learner and download and download.link and download.observation:
            with self._storage:
                self._learner.callback_ended(download.link, download.observation)

    def _heed_spider(self, request: Request) -> None:
        """The spider may have said that the page is fruitful."""
        download = self._downloads.get(request) if request.meta.get(FRUITFUL) else None
        if self._learner and download and download.link and download.observation:
            with self._storage:
                self._learner.credit(download.link, download.observation, None)
            if not download.has_news:
                download.has_news = True
                self._decisions.new_by_item(request)
