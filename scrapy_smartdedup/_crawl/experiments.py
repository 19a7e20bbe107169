"""The learner's own requests. They go as the spider's do, and never reach it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._bounded import Bounded
from .._learner.learner import Learner
from . import note as notes
from .candidate import Candidate
from .requests import OF_ONE_TRY

if TYPE_CHECKING:
    from scrapy import Request

_PAGES = 400  # whose requests are kept; the newer half always is
_SITES = 4000
_NOT_COPIED = frozenset(
    # A browser's page that no callback closes would stay open.
    {*OF_ONE_TRY, "is_start_request", "playwright_include_page", "playwright_page"}
)


def _ignore(*_: object, **__: object) -> None:
    """The callback and the errback of an experiment."""


def copied_meta(model: Request) -> dict[str, Any]:
    return {key: value for key, value in model.meta.items() if key not in _NOT_COPIED}


class RecentRequests:
    """The requests of the last pages, so that one can be sent again as the spider made it."""

    def __init__(self) -> None:
        self.by_url: Bounded[str, tuple[Request, Candidate]] = Bounded(_PAGES)
        self.by_site: Bounded[str, Request] = Bounded(_SITES)

    def add(self, url: str, request: Request, one: Candidate) -> None:
        self.by_url.put(url, (request, one))
        self.by_site.put(one.url.netloc, request)


class Experiments:
    def __init__(
        self, learner: Learner | None, recent: RecentRequests, count: Callable[[str], object]
    ) -> None:
        self._learner = learner
        self._recent = recent
        self._count = count
        self.send: Callable[[Request], object] = _ignore  # the scheduler in use says how

    def run(self, site: str) -> None:
        for link in self._learner.experiments(site) if self._learner else ():
            # Without a request to copy, it would go without the spider's proxy and cookies.
            own, one = self._recent.by_url.get(link.url.text, (None, None))
            if not (model := own or self._recent.by_site.get(site)):
                continue
            raw = one.raw if one and one.url == link.url else link.url.text
            meta = copied_meta(model)
            parent = link.parent and link.parent.text
            note = notes.Note(parent=parent, url=raw, place=link.place, role=notes.EXPERIMENT)
            meta |= {notes.KEY: tuple(note), "dont_cache": True, "dont_retry": True}
            self._count("experiments")
            self.send(
                model.replace(
                    url=raw,
                    callback=_ignore,
                    errback=_ignore,
                    cb_kwargs={},
                    meta=meta,
                    dont_filter=True,
                    priority=model.priority + 1,
                )
            )
