"""The learner's own requests. They never reach the spider."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..._bounded import Bounded
from ..learner import Learner
from ..._policy import note as notes
from ..._policy.candidate import Candidate
from ..._scrapy.own_requests import anonymous, ignore, repeat_of

if TYPE_CHECKING:
    from scrapy import Request

_PAGES = 400  # whose requests are kept; the newer half always is
_SITES = 4000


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
        self.send: Callable[[Request], object] = ignore  # the scheduler in use says how

    def run(self, site: str) -> None:
        for url, parent, is_made_up in self._learner.experiments(site) if self._learner else ():
            # Without a request to copy, it would go without the spider's proxy.
            own, one = self._recent.by_url.get(url.text, (None, None))
            if not (model := own or self._recent.by_site.get(site)):
                continue
            raw = one.raw if one and one.url == url else url.text
            note = notes.Note(parent=parent.text, url=raw, role=notes.EXPERIMENT)
            self._count("experiments")
            self.send((anonymous if is_made_up else repeat_of)(model, raw, note))
