"""Read each response once, and show it and its items to the rules."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from itemadapter import ItemAdapter
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response, TextResponse

from .._learner.rules.requests import learns
from .._policy.candidate import Candidate, Reply
from .._policy.context import Context
from .._policy.meta import REPEATS
from .._policy.note import EXPERIMENT, OURS
from .._policy.policy import Policy
from .events.decisions import DecisionStream
from .events.failures import Failures
from .pages import mentions_in, read_page
from .planner import Planner
from .requests import RequestReader


@dataclass(eq=False)
class _Download:
    """Holds what is known of a request while it and its callback are under way."""

    candidate: Candidate
    is_scheduled: bool  # as against a download that a callback or a pipeline made by itself
    reply: Reply | None = None


def _withheld(response: Response, **_: Any) -> None:
    """Stand in for the callback of a page that the spider is not to see."""


class Responses:
    def __init__(
        self,
        context: Context,
        policy: Policy,
        planner: Planner,
        reader: RequestReader,
        failures: Failures,
        decisions: DecisionStream,
    ) -> None:
        self._context = context
        self._storage = context.storage
        self._policy = policy
        self._planner = planner
        self._reader = reader
        self._failures = failures
        self._decisions = decisions
        self._reads_all = learns(context)
        self._downloads: WeakKeyDictionary[Request, _Download] = WeakKeyDictionary()

    def began(self, request: Request, candidate: Candidate) -> None:
        """Note that our scheduler has handed the request to the engine."""
        self._downloads[request] = _Download(candidate, is_scheduled=True)
        for on_send in self._policy.on_send:
            with self._storage:
                on_send(candidate)

    def ended(self, request: Request, *, is_cut_off: bool) -> str | None:
        """Tell the rules that a request is over. Return the cause, if it has failed for good."""
        download, cause = self._downloads[request], self._failures.cause_of(request)
        for on_done in self._policy.on_done:
            on_done(download.candidate, download.reply, has_failed=bool(cause) or is_cut_off)
        self._planner.run()
        return cause

    def forget(self, request: Request) -> None:
        del self._downloads[request]

    def _find(self, response: Any) -> _Download | None:
        """Return the download of a response or a failure. Items from `start()` have none."""
        request = getattr(response, "request", None)
        return self._downloads.get(request) if request else None

    def candidate_of(self, response: Any) -> Candidate | None:
        return download.candidate if (download := self._find(response)) else None

    def _download_of(self, request: Request) -> _Download:
        if (download := self._downloads.get(request)) is None:
            candidate = self._reader.read(request)
            is_scheduled = (
                candidate.note.url == candidate.raw and not self._context.installed.scheduler
            )
            download = self._downloads[request] = _Download(candidate, is_scheduled)
        return download

    def received(self, response: Response, request: Request) -> None:
        """Ask the rules. By now the body is decompressed, and retries and redirects are over."""
        download = self._download_of(request)
        candidate, status = download.candidate, response.status
        if not candidate.is_page:
            return
        request.meta.pop(REPEATS, None)
        reply = download.reply = self._read(response, download)
        for on_response in self._policy.on_response:
            with self._storage:
                on_response(candidate, reply)
        if candidate.note.role in OURS:
            self._decisions.downloaded(request, "experiment")
        elif status >= 400:
            self._decisions.downloaded(request, "http_error", reply.pattern, figure=status)
            if download.is_scheduled and not reply.will_refetch:
                self._failures.answered(request, status)
        else:
            self._decisions.downloaded(request, reply.verdict, reply.pattern, reply.news)
        if reply.is_withheld or (reply.refusal and self._decisions.skip(request, reply.refusal)):
            meta = {**request.meta, "handle_httpstatus_all": True}  # or its errback would be called
            response.request = request.replace(callback=_withheld, meta=meta)
        with self._storage:
            self._planner.run()

    def _read(self, response: Response, download: _Download) -> Reply:
        candidate, role = download.candidate, download.candidate.note.role
        is_link = (
            download.is_scheduled or candidate.note.url == candidate.raw
        ) and role not in OURS
        is_get = candidate.method == "GET" and bool(candidate.url.host)
        reply = Reply(
            response.url,
            response.status,
            response.body,
            response.headers,
            is_text=isinstance(response, TextResponse),
            is_cached="cached" in response.flags,
            is_scheduled=download.is_scheduled,
            is_evidence=is_get and (is_link or role == EXPERIMENT),
        )
        if is_of_round := self._context.config.recrawl and download.is_scheduled:
            reply.read_mentions = partial(mentions_in, response, self._context.parse)
        if is_of_round or (reply.is_evidence and (self._reads_all or candidate.note.step)):
            reply.page = read_page(response, self._decisions.count, is_exact=is_of_round)
        return reply

    def failed(self, request: Request, exception: Exception) -> None:
        """Note a download that has failed for good, as its retries are over."""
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
        """Show an item to the rules, with the page that it came from."""
        if not (self._policy.on_item and (download := self._find(response)) and download.reply):
            return
        if not ItemAdapter.is_item(item):
            message = "%s is no item, so it is no evidence"
            self._decisions.say_once(logging.WARNING, message, type(item))
            return
        for on_item in self._policy.on_item:
            with self._storage:
                on_item(download.candidate, download.reply, ItemAdapter(item))

    def callback_ended(self, response: Response) -> None:
        if (download := self._find(response)) and download.reply:
            download.reply.is_done = True
            for on_callback_end in self._policy.on_callback_end:
                with self._storage:
                    on_callback_end(download.candidate, download.reply)
            if not self._context.installed.scheduler:  # then it lasts as long as its request
                download.reply.body = b""
