"""The way into the queue: read a request, ask the admission policy, and note what was found."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._bounded import Bounded
from .._policy.decision import DROP, DUPLICATE, Decision
from .._learner.learner import Learner
from .._learner.links import Link
from .._settings.config import Config
from .._stores.description import FORMAT
from .._stores.upgrades import earlier_spelling
from .._urls.keys import key_of
from .._policy import note as notes
from .._policy.policy import Admission
from .._policy.candidate import Candidate
from .events.decisions import DecisionStream
from .identity import Identity
from .._policy.note import Note
from .requests import SWITCH, RequestReader
from .responses import Responses

if TYPE_CHECKING:
    from scrapy import Request

    from .._stores.base import Store
    from .job.scrapy_redis import LegacySeen

# Takes the request on. With a key, only if that key is new, which it marks in the same step.
Accept = Callable[["Request", Candidate, "bytes | None"], bool]

_KEYED_OTHERWISE = frozenset({"redirect_urls", "verbatim_url", SWITCH})
_RECENT = 50_000  # URLs: enough for a large site's menus and the listings in hand
_LONGEST_RECENT = 500  # characters


class Intake:
    def __init__(
        self,
        config: Config,
        reader: RequestReader,
        identity: Identity,
        store: Store,
        legacy: LegacySeen | None,
        learner: Learner | None,
        responses: Responses,
        decisions: DecisionStream,
    ) -> None:
        """`learner` is given only where it may park."""
        self._config = config
        self._reader = reader
        self._identity = identity
        self._seen = store.seen
        self._has_earlier_keys = store.shape.get("first_format", FORMAT) < FORMAT
        self._legacy = legacy
        self._learner = learner
        self._responses = responses
        self._decisions = decisions
        self._is_keyed_by_url = not (identity.is_custom or config.dry_run)
        # The URLs of plain GETs that were marked lately, and whether each is sure to be fetched.
        self.recent: Bounded[str, bool] = Bounded(_RECENT)

    def _is_plain(self, request: Request) -> bool:
        return (
            self._is_keyed_by_url
            and request.method == "GET"
            and not (request.body or request.dont_filter)
            and _KEYED_OTHERWISE.isdisjoint(request.meta)
        )

    def is_fetched(self, request: Request) -> bool:
        """Whether `admit` would call it a duplicate, with no more to do."""
        return bool(self.recent.get(request.url)) and self._is_plain(request)

    def is_denied(self, request: Request) -> bool:
        return self._reader.is_denied(request.url)

    def admit(self, request: Request, policy: Admission, accept: Accept) -> Decision | None:
        """Why the request is refused, or None if `accept` has taken it."""
        is_plain = self._is_plain(request)
        is_fetched = self.recent.get(request.url) if is_plain else None
        if is_fetched:
            return DUPLICATE
        if is_fetched is not None:
            return self._found_again(request, self._reader.read(request), accept)
        candidate = self._read(request, is_plain)
        if self._config.dry_run:
            refusal = self._rehearse(request, candidate, policy, accept)
        else:
            verdict = policy.decide(candidate, lambda one: self._mark(request, one, accept))
            refusal = verdict if verdict.action == DROP else None
            if is_plain:
                self._remember(candidate, refusal)
            if refusal is DUPLICATE:
                refusal = self._found_again(request, candidate, accept)
        if candidate.redirects and not candidate.note.is_retry:
            self._responses.redirected(request, candidate, is_followed=refusal is None)
        return refusal

    def seen_after_all(self, request: Request, one: Candidate, accept: Accept) -> Decision | None:
        """The rest of `admit`, where the store says only later that the key was seen."""
        if self._config.dry_run:
            refusal: Decision | None = DUPLICATE
        else:
            refusal = self._found_again(request, one, accept, one.link)
        if refusal and one.redirects and not one.note.is_retry:
            self._responses.redirect_refused(request, one)
        return refusal

    def admit_for_other(
        self, request: Request, policy: Admission, accept: Accept
    ) -> Decision | None:
        """As `admit`, where `accept` asks a dupefilter that may see more than our keys do."""
        if refusal := self.screen(request, policy):
            return refusal
        one = self._reader.read(request)
        one.key, one.step = self._identity.key(request), one.note.step
        return None if accept(request, one, None if one.dont_filter else one.key) else DUPLICATE

    def _remember(self, one: Candidate, refusal: Decision | None) -> None:
        is_marked = refusal is None or refusal is DUPLICATE
        is_lasting = is_marked or (refusal and refusal.rule == "pattern")
        if is_lasting and one.max_age is None and len(one.raw) < _LONGEST_RECENT:
            self.recent.put(one.raw, not (self._learner and is_marked))

    def screen(self, request: Request, policy: Admission) -> Decision | None:
        """As `admit`, for the trap rules alone: a dupefilter is asked afterwards."""
        if request.url in self.recent and not (
            request.dont_filter or "redirect_urls" in request.meta
        ):
            return None
        candidate = self._read(request, is_plain=False)
        verdict = policy.decide(candidate, lambda _: True)
        self._write_note(request, candidate)
        if verdict.action == DROP and self._config.dry_run:
            self._decisions.skip(request, verdict)
        return verdict if verdict.action == DROP and not self._config.dry_run else None

    def settle_redirect(self, request: Request) -> None:
        """A redirect inherits the `dont_filter` of a retry, which the spider never asked for."""
        note, meta = notes.note_in(request.meta), request.meta
        is_redirect = len(meta.get("redirect_urls", ())) > note.hops
        if is_redirect and note.is_retry and note.was_filtered:
            request.dont_filter = self._reader.read(request).item_part is not None

    def _read(self, request: Request, is_plain: bool) -> Candidate:
        one, identity = self._reader.read(request), self._identity
        note = one.note
        if one.dont_filter or note.is_retry:
            hops = len(request.meta.get("redirect_urls", ()))
            is_sent_again = one.dont_filter and (note.is_retry or "retry_times" in request.meta)
            is_same = (note.url, note.hops) == (one.raw, hops)
            one.note = note._replace(is_retry=is_sent_again and is_same)
        if self._config.revisit_after:
            one.max_age = self._config.max_age(one.raw)
        if is_plain and not one.is_exempt:
            is_rewritten = self._learner and one.url.host and not one.item_part
            url = self._learner.identity(one.url) if self._learner and is_rewritten else one.url
            one.key, one.has_idle_part = key_of(url.text), url.text != one.url.text
        else:
            one.key = identity.key(request)
        if one.redirects and not one.dont_filter:
            is_back = any(identity.key(request, hop) == one.key for hop in one.redirects)
            if is_back or note.role == notes.REFETCH:
                one.returns = one.redirects.count(one.raw) + 1
        one.step = note.step
        return one

    def _write_note(self, request: Request, one: Candidate) -> None:
        note, place = one.note, one.note.place
        if self._learner and one.parent and one.url.host and not (place or one.redirects):
            place = self._responses.link_to(one).place
        request.meta[notes.KEY] = fields = (
            notes.VERSION,
            note.parent,
            note.inherited,
            one.raw,
            note.inherited + len(one.redirects),
            place,
            one.step,
            note.role,
            note.is_retry,
            note.was_filtered if note.is_retry else not one.dont_filter,
            note.refusals,
            note.refused_at,
            note.would,
            note.visit,
            note.is_anonymous,
        )
        one.note = Note._make(fields)

    def _mark(self, request: Request, one: Candidate, accept: Accept) -> bool:
        if not one.url.host:
            self._decisions.count("exact/url")
        # A redirect is never a duplicate of what led to it.
        is_unmarked = one.dont_filter or one.returns
        if one.dont_filter:
            if not (one.note.is_retry or one.note.role in notes.OURS):
                self._decisions.count("dont_filter")
        elif not is_unmarked and one.max_age is None and self._is_seen_elsewhere(request, one):
            return False
        self._write_note(request, one)
        return accept(request, one, None if is_unmarked else one.key)

    def _is_seen_elsewhere(self, request: Request, one: Candidate) -> bool:
        """By scrapy-redis, or under the key that it had before a part of it proved idle."""
        if self._legacy and self._legacy.has(request):
            return True
        old = (
            self._has_earlier_keys
            and "%" in one.raw
            and earlier_spelling(one.raw, self._reader.parse)
        )
        if old and key_of(old, one.method, one.body) in self._seen:
            return True
        # The learner remembers all rounds, and a round knows its own pages.
        learner = self._learner if one.has_idle_part and not self._config.recrawl else None
        return bool(learner and learner.has_fetched(one.url))

    def _found_again(
        self, request: Request, one: Candidate, accept: Accept, link: Link | None = None
    ) -> Decision | None:
        """An equal request stands in for this one, so it must not stay parked if this would not."""
        learner = self._learner
        if not (learner and one.method == "GET" and one.url.host):
            return DUPLICATE
        is_fetched = learner.has_fetched(one.url)
        is_wanted = bool(one.is_exempt or one.redirects or one.item_part or not one.parent)
        if (is_fetched or is_wanted) and one.raw in self.recent:  # no later link can add to that
            self.recent[one.raw] = True
        if is_fetched:
            return DUPLICATE
        if not learner.found_again(link or self._responses.link_to(one), is_wanted=is_wanted):
            return DUPLICATE
        one.note = one.note._replace(role=notes.REPLACEMENT)
        one.key = one.key or self._identity.key(request)
        self._write_note(request, one)
        accept(request, one, None)
        return None

    def _rehearse(
        self, request: Request, one: Candidate, policy: Admission, accept: Accept
    ) -> Decision | None:
        """A dry run drops what Scrapy would, and notes on the rest what we would have done."""
        verdict = policy.decide(one, lambda _: one.dont_filter or self._seen.add(one.key))
        is_skipped = verdict.action == DROP and not (verdict is DUPLICATE and one.redirects)
        if is_skipped and not one.note.would:
            one.note = one.note._replace(would=list(verdict))
        one.key = key_of("stock " + self._identity.stock_key(request).hex())
        one.returns, one.max_age = 0, None
        return None if self._mark(request, one, accept) else DUPLICATE
