"""Feed each response back: into the chains, the evidence and the top list."""

from __future__ import annotations

import datetime
import logging
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse

from .._content.links import Link
from .._content.pupil import Outcome
from .._decision import DROP, Decision
from .._text import reading
from .._text.reading import Page
from .._traps.chains import Step
from .meta import FRUITFUL, REPEATS, annotate, is_page, note_of, redirects_of, withhold
from .parking import Parking
from .refetch import Refetch
from .runtime import Runtime


class Pages:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._parking = runtime.part(Parking)
        self._by_items = runtime.config.evidence == "items"
        self._refetch = runtime.part(Refetch)
        connect = runtime.crawler.signals.connect
        connect(self._downloaded, signals.response_downloaded)
        # By then the body is decompressed, and retries and redirects are behind it.
        connect(self._received, signals.response_received)
        if self._by_items or runtime.config.dry_run:
            connect(self._scraped, signals.item_scraped)

    def _downloaded(self, response: Response, request: Request) -> None:
        counts, site = self._runtime.herald.top.counts, self._runtime.site_of(request.url)
        counts["requests"][site] += 1
        counts["bytes"][site] += len(response.body)

    def _link(self, request: Request) -> Link:
        """The link that was followed, before any redirect on the same site."""
        parse = self._runtime.parse
        netloc = parse(request.url).netloc
        first = next((url for url in redirects_of(request) if parse(url).netloc == netloc), None)
        return self._parking.link_of(request, first)

    def _read(self, response: Response) -> Page | None:
        count = self._runtime.herald.count
        if response.status >= 300:
            return Page()
        if not isinstance(response, TextResponse):
            is_packed = b"Content-Encoding" in response.headers
            return None if is_packed else reading.read_binary(response.body)
        if len(response.body) > reading.MAX_BYTES:
            count("unread/too_large")
            return None
        page: Page | None
        if isinstance(response, HtmlResponse | XmlResponse) and response.selector.type != "json":
            if (page := reading.read_markup(response.selector.root)) is None:
                count("unread/too_deep")
        else:
            page = reading.read_text(response.text)
        if page and page.is_cut_short:
            count("unread/cut_short")
        return page

    def _received(self, response: Response, request: Request) -> None:
        runtime, evidence = self._runtime, self._runtime.evidence
        if not is_page(request):
            return
        request.meta.pop(REPEATS, None)
        url, step = runtime.parse(request.url), note_of(request).get("step")
        is_evidence = response.status < 500 and response.status not in (304, 408, 429)
        is_wanted = (evidence or step) and url.host and request.method == "GET"
        page = self._read(response) if is_evidence and is_wanted else None
        link = self._link(request)
        outcome = None
        if not evidence or page is None:
            if evidence:
                evidence.failed(link.url)
            self._announce(request, response.status, "fetched", None, None)
            if response.status == 503 and url.host:
                with runtime.guarded():
                    self._refetch.met_outage(request, link, response)
        else:
            with runtime.guarded():
                outcome = self._observe(request, link, page, response)
                if request.meta.get(FRUITFUL):
                    self.credit(request)
                if outcome.repeats:
                    self._flag(response, request, outcome.repeats)
        if step and outcome and outcome.is_rich:
            runtime.chains.begin_anew(url)
        elif step:
            runtime.chains.arrive(url, link.parent, Step(*step), page)

    def _observe(
        self, request: Request, link: Link, page: Page, response: Response | None
    ) -> Outcome:
        """A redirect that was not followed has no response."""
        runtime, evidence = self._runtime, self._runtime.evidence
        assert evidence
        status = response.status if response else 302
        final = runtime.parse(request.url)
        outcome = evidence.observe(link, final, page, status, by_items=self._by_items)
        if status not in range(300, 400):
            pattern = link.callback + evidence.of(link.url).survey.shape(link.url).own[-1]
            news = 0 if self._by_items else outcome.news
            annotate(request, news=news)
            self._announce(request, status, outcome.verdict, pattern, news)
        if outcome.wall:
            wall = final.path if redirects_of(request) else outcome.wall
            self._refetch.met_wall(request, wall, response, is_sure=outcome.is_step)
        return outcome

    def _announce(
        self, request: Request, status: int, verdict: str, pattern: str | None, news: int | None
    ) -> None:
        if status >= 400:
            self._runtime.herald.fetched(request, "http_error", pattern, None, figure=status)
        else:
            self._runtime.herald.fetched(request, verdict, pattern, news)

    def _flag(self, response: Response, request: Request, first: str) -> None:
        runtime = self._runtime
        request.meta[REPEATS] = first
        runtime.herald.count("repeats")
        may_withhold = runtime.config.drop_repeats and self._parking.may_park(request)
        if may_withhold and runtime.herald.skip(request, Decision(DROP, "repeat", first)):
            withhold(response, request)

    def redirected(self, request: Request, *, is_followed: bool) -> None:
        """A redirect has come back as `request`. If it leads nowhere new, its origin was dry."""
        runtime = self._runtime
        origin = request.replace(url=redirects_of(request)[-1])
        runtime.herald.fetched(origin, "redirect", None, None)
        if runtime.evidence and not is_followed and runtime.parse(origin.url).host:
            with runtime.guarded():
                self._observe(request, self._parking.link_of(request, origin.url), Page(), None)

    def credit(self, request: Request) -> None:
        if (evidence := self._runtime.evidence) and self._runtime.parse(request.url).host:
            with self._runtime.guarded():
                for link in (self._link(request), self._parking.link_of(request)):
                    evidence.of(link.url).pupil.credit(link)

    def _scraped(self, item: Any, response: Any) -> None:
        runtime, request = self._runtime, getattr(response, "request", None)
        if not (runtime.evidence and isinstance(response, Response) and request):
            return
        if not ItemAdapter.is_item(item):
            runtime.herald.say_once(
                logging.WARNING, "%s is no item, so it is no evidence", type(item)
            )
            return
        # Where and when an item was found does not make it new.
        fields = sorted(
            f"{name}={value!r}"
            for name, value in ItemAdapter(item).asdict().items()
            if not isinstance(value, datetime.datetime)
            and not (isinstance(value, str) and value == response.url)
        )
        description = "\0".join(fields or [response.url]).encode(errors="replace")
        is_new = False
        with runtime.guarded():
            is_new = runtime.evidence.of(runtime.parse(request.url)).pupil.is_new_item(description)
        if not is_new:
            return
        note = note_of(request)
        if "would" in note and not note.get("news"):
            annotate(request, news=1)
            runtime.herald.count("dry_run/would_miss")
        if self._by_items:
            self.credit(request)
