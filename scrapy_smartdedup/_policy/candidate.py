"""Describe a request and its response as the rules see them, with no Scrapy in either."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._pages.page import Page
from .._pages.rows import Mentions
from .._stores.labels import Lane
from .._urls.canonical import Url
from .decision import Decision
from .note import Note, amend, note_in


@dataclass(slots=True, eq=False)
class Candidate:
    raw: str  # the URL as it will be fetched
    url: Url
    method: str = "GET"
    body: bytes = b""
    is_allowed: bool = False  # by the allow list or `meta`
    dont_filter: bool = False
    is_page: bool = True  # as against robots.txt, or a file for a pipeline
    parent: Url | None = None
    callback: str = ""  # `[name] `, or empty for `parse`
    redirects: Sequence[str] = ()  # the URLs that redirected to it
    item_part: str | None = None  # the argument or `meta` key that may carry half an item
    allows_offsite: bool = False
    note: Note = Note()  # noqa: RUF009
    weak_request: Callable[[], Any] = lambda: None
    # Filled in on the way into the queue.
    key: bytes = b""
    is_plain: bool = False  # the key is that of the URL alone
    is_settled: bool = True  # no later link to its URL can change what becomes of it
    max_age: float | None = None  # seconds after which "seen" expires
    returns: int = 0  # above zero if a redirect led back to a spelling of a URL before it
    rank: int = 0  # among requests of one priority, the lowest leaves first
    # Filled in on the way out.
    lane: Lane | None = None
    order: bytes = b""  # its place in the queue, which it keeps over a crash

    @property
    def request(self) -> Any:
        """Return Scrapy's request. A rule may use its `meta` and headers, and name it in a step."""
        return self.weak_request()

    @property
    def is_exempt(self) -> bool:
        """Return whether no heuristic may touch it."""
        return self.is_allowed or self.dont_filter or not self.is_page

    @property
    def is_plain_get(self) -> bool:
        """Return whether its URL is all that it asks, so that the learner may speak about it."""
        return self.method == "GET" and not self.is_exempt and bool(self.url.host)

    def amend(self, **changes: Any) -> None:
        """Change the note that travels with the request."""
        amend(self.request.meta, **changes)
        self.note = note_in(self.request.meta)


@dataclass(eq=False)
class Reply:
    url: str
    status: int
    body: bytes
    headers: Any
    is_text: bool
    is_cached: bool
    is_scheduled: bool  # as against a download that a callback or a pipeline made by itself
    is_evidence: bool  # it answers a GET for a link, or an experiment
    page: Page | None = None
    read_mentions: Callable[[], Mentions] = Mentions
    # Filled in by the rules.
    verdict: str = "fetched"  # the rule of its `keep` decision
    pattern: str | None = None
    news: int | None = None
    blocked: Sequence[str] = ()  # URLs that are now taken to have met a login or an error page
    will_refetch: bool = False
    is_withheld: bool = False  # from the callback
    refusal: Decision | None = None  # withholds it too, and is announced
    # Filled in once the callback has yielded all that it had.
    is_done: bool = False

    def contains(self, value: str) -> bool:
        return value.encode(errors="replace") in self.body
