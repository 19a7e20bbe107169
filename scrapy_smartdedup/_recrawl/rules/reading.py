"""Read requests and responses as a round needs them."""

from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from ..._learner.rules.requests import learner_for
from ..._pages.links import PageLinks
from ..._pages.page import read_binary
from ..._policy.candidate import Candidate, Reply
from ..._policy.context import Context
from ..._policy.meta import SWITCH, item_parts_of
from ..._urls.canonical import Url
from ..._urls.keys import key_of, number_of
from ..._urls.shapes import shape_of
from ..content import Content
from ..history import Fact
from ..records import Flag
from ..round import Round
from ..targets import Answer, Target

_CREDENTIALS = (b"auth", b"cookie", b"key", b"session", b"token")
_KEPT_PAGES = 1000  # of a site; its noise is learned early
_KEPT_BYTES = 16_000_000  # of text, for all sites


def carried_by(request: Any) -> int:
    """Return a digest of a request's data. What has no steady `repr` always differs."""
    return number_of(repr(list(item_parts_of(request))))


def _is_signed_in(request: Any) -> bool:
    """Return whether a downloaded request may have told the site who asks."""
    names = (name.lower() for name in request.headers if not name.lower().startswith(b"proxy-"))
    has_header = any(part in name for name in names for part in _CREDENTIALS)
    return has_header or bool(request.meta.get("playwright")) or "@" in request.url


class RoundReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._parse = context.parse
        self._learner = context.shared(learner_for)
        self._kept: dict[str, list[tuple[Target, Answer]]] = {}
        self._sizes: dict[str, int] = {}
        self._bytes = 0
        self._digested_under: dict[str, object] = {}

    def key_of(self, url: Url) -> int:
        return int.from_bytes(key_of(self._learner.identity(url).text), "big")

    def target(self, candidate: Candidate) -> Target:
        request, key_of_request = candidate.request, self._context.key_of
        assert key_of_request
        is_get = candidate.method == "GET" and not candidate.body
        is_special = (
            self._context.has_fingerprinter or candidate.is_exempt or "verbatim_url" in request.meta
        )
        flags = Flag.NOT_GET * (not is_get) | Flag.NEEDS_PARENT * bool(candidate.item_part)
        if flags & Flag.NOT_GET or is_special:
            key = int.from_bytes(key_of_request(request), "big")
        else:
            key, flags = self.key_of(candidate.url), flags | Flag.REWRITABLE
        is_exempt = candidate.dont_filter or not (
            is_get and candidate.parent and request.meta.get(SWITCH, True)
        )
        flags |= Flag.START * (not candidate.parent) | Flag.EXEMPT * candidate.dont_filter
        return Target(
            candidate.url.netloc,
            key,
            candidate.raw,
            shape_of(candidate.url, candidate.callback),
            flags,
            is_exempt,
        )

    def target_at(self, url: Url) -> Target:
        return Target(url.netloc, self.key_of(url), url.text, "")

    def answer(self, candidate: Candidate, reply: Reply) -> Answer:
        page, url = reply.page, candidate.url
        is_file = page is None or not reply.is_text
        is_empty = not reply.body.strip() or (not is_file and not (page and page.texts))
        if page is None or is_empty:
            page = read_binary(reply.body)
        etag, last_modified, location = (
            (reply.headers.get(name) or b"").decode("latin-1")
            for name in ("ETag", "Last-Modified", "Location")
        )
        canonical = url.text
        with suppress(ValueError):
            location = location and self._parse(urljoin(reply.url, location)).text
            canonical = self._parse(urljoin(reply.url, page.canonical.strip())).text
        flags = Flag.NOINDEX * page.is_noindex | Flag.ASKS_PASSWORD * page.asks_password
        return Answer(
            reply.status,
            url,
            Content.of(page, PageLinks(page, url, self._parse)),
            self._learner.noise_of(url.netloc),
            etag,
            last_modified,
            flags | Flag.SIGNED_IN * _is_signed_in(candidate.request),
            location,
            canonical,
            is_file=is_file and not is_empty,
            is_empty=is_empty,
        )

    def keep(self, this_round: Round, target: Target, answer: Answer) -> None:
        """Keep a site's first pages, to digest them again once its noise is known."""
        kept = self._kept.setdefault(target.site, [])
        if len(kept) >= _KEPT_PAGES:
            return
        kept.append((target, answer))
        size = sum(map(len, answer.content.texts.values()))
        self._sizes[target.site] = self._sizes.get(target.site, 0) + size
        self._bytes += size
        while self._bytes > _KEPT_BYTES:
            self._redigest(this_round, site := next(iter(self._sizes)))
            self._bytes -= self._sizes.pop(site)
            del self._kept[site]

    def redigest(self, this_round: Round) -> None:
        for site in self._kept:
            self._redigest(this_round, site)

    def forget(self) -> None:
        self._kept, self._sizes, self._bytes = {}, {}, 0

    def _redigest(self, this_round: Round, site: str) -> None:
        kept, noise = self._kept[site], self._learner.noise_of(site)
        facts = map(this_round.histories[site].noted, (Fact.FRAME, Fact.NOISE, Fact.SHUFFLED))
        state = noise, [*facts], len(kept)
        if self._digested_under.get(site) != state:
            self._digested_under[site] = state
            for target, answer in kept:
                this_round.redigest(target, answer._replace(noise=noise))
