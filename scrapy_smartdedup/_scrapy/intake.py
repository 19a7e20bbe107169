"""Read a request and ask the rules. This is the one way in, under any scheduler."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._policy import note as notes
from .._policy.candidate import Candidate
from .._policy.context import Context
from .._policy.decision import DROP, DUPLICATE, Decision
from .._policy.meta import SWITCH
from .._policy.policy import Admission, Policy
from .._stores.upgrades import EarlierKeys
from .._urls.keys import key_of
from .events.decisions import DecisionStream
from .identity import Identity
from .planner import Planner
from .requests import RequestReader

if TYPE_CHECKING:
    from scrapy import Request

    from .job.scrapy_redis import LegacySeen

# Takes the request on. With a key, only if that key is new, which it marks in the same step.
Accept = Callable[["Request", Candidate, "bytes | None"], bool]

_KEYED_OTHERWISE = frozenset({"redirect_urls", "verbatim_url", SWITCH})
_LONGEST_RECENT = 500  # characters


class Intake:
    def __init__(
        self,
        context: Context,
        policy: Policy,
        planner: Planner,
        reader: RequestReader,
        identity: Identity,
        legacy: LegacySeen | None,
        decisions: DecisionStream,
    ) -> None:
        self._context = context
        self._config = context.config
        self._policy = policy
        self._planner = planner
        self._reader = reader
        self._identity = identity
        self._earlier_keys = EarlierKeys.of(context.store, context.parse)
        self._legacy = legacy
        self._decisions = decisions
        self._is_keyed_by_url = not (identity.is_custom or context.config.dry_run)
        self._recent = planner.recent_links

    def _is_plain(self, request: Request) -> bool:
        return (
            self._is_keyed_by_url
            and request.method == "GET"
            and not (request.body or request.dont_filter)
            and _KEYED_OTHERWISE.isdisjoint(request.meta)
        )

    def is_fetched(self, request: Request) -> bool:
        """Return whether `admit` would call it a duplicate, with no more to do."""
        return bool(self._recent.get(request.url)) and self._is_plain(request)

    def is_recent(self, request: Request) -> bool:
        return request.url in self._recent and "redirect_urls" not in request.meta

    def settle_redirect(self, request: Request) -> None:
        """Take from a redirect the `dont_filter` of a retry, which the spider never asked for."""
        note, meta = notes.note_in(request.meta), request.meta
        is_redirect = len(meta.get("redirect_urls", ())) > note.hops
        if is_redirect and note.is_retry and note.was_filtered:
            request.dont_filter = self._reader.read(request).item_part is not None

    def link(self, request: Request) -> Decision | None:
        """Show a request to the rules that see repeats too, and return why it is refused."""
        for rule in self._policy.on_link:
            with self._context.storage:
                refusal = rule.on_link(self._reader.read(request))
                self._planner.run()
                if refusal:
                    return refusal
        return None

    def admit(self, request: Request, admission: Admission, accept: Accept) -> Decision | None:
        """Return why the request is refused, or None if `accept` has taken it."""
        is_plain = self._is_plain(request)
        is_settled = self._recent.get(request.url) if is_plain else None
        if is_settled:
            return DUPLICATE
        if is_settled is not None:
            return self.refused(request, self._reader.read(request), DUPLICATE, accept)
        one = self._read(request, is_plain=is_plain)
        if self._config.dry_run:
            refusal = self._rehearse(request, one, admission, accept)
        else:
            verdict = admission.decide(one, lambda _: self._mark(request, one, accept))
            refusal = verdict if verdict.action == DROP else None
        is_lasting = refusal is None or refusal.rule in ("duplicate", "pattern")
        if is_plain and is_lasting and one.max_age is None and len(one.raw) < _LONGEST_RECENT:
            self._recent.put(one.raw, one.is_settled)
        if one.redirects and not one.note.is_retry:
            self._decisions.downloaded(request.replace(url=one.redirects[-1]), "redirect")
        return refusal and self.refused(request, one, refusal, accept)

    def refused(
        self, request: Request, one: Candidate, refusal: Decision, accept: Accept
    ) -> Decision | None:
        """Tell the rules of a refusal, and return it unless one has the request queued."""
        is_queued = any(rule.on_refused(one, refusal) for rule in self._policy.on_refused)
        self._planner.run()
        if one.is_settled and one.raw in self._recent:
            self._recent[one.raw] = True
        if not is_queued:
            return refusal
        one.key = one.key or self._identity.key(request)
        _write_note(request, one)
        accept(request, one, None)
        return None

    def screen(self, request: Request, admission: Admission) -> tuple[Candidate, Decision | None]:
        """Ask the rules but not the seen set, as a dupefilter is asked afterwards."""
        one = self._read(request, is_plain=False)
        verdict = admission.decide(one, lambda _: True)
        _write_note(request, one)
        if verdict.action == DROP and self._config.dry_run:
            self._decisions.skip(request, verdict)
        return one, verdict if verdict.action == DROP and not self._config.dry_run else None

    def _read(self, request: Request, *, is_plain: bool) -> Candidate:
        one, identity = self._reader.read(request), self._identity
        note = one.note
        if one.dont_filter or note.is_retry:
            hops = len(request.meta.get("redirect_urls", ()))
            is_sent_again = one.dont_filter and (note.is_retry or "retry_times" in request.meta)
            is_same = (note.url, note.hops) == (one.raw, hops)
            one.note = note._replace(is_retry=is_sent_again and is_same)
        if self._config.revisit_after:
            one.max_age = self._config.max_age(one.raw)
        one.is_plain = is_plain and not one.is_exempt
        one.key = key_of(one.url.text) if one.is_plain else identity.key(request)
        if one.redirects and not one.dont_filter:
            is_back = any(identity.key(request, hop) == one.key for hop in one.redirects)
            if is_back or note.role == notes.REFETCH:
                one.returns = one.redirects.count(one.raw) + 1
        return one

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
        _write_note(request, one)
        return accept(request, one, None if is_unmarked else one.key)

    def _is_seen_elsewhere(self, request: Request, one: Candidate) -> bool:
        if self._legacy and self._legacy.has(request):
            return True
        return bool(self._earlier_keys and self._earlier_keys.has(one.raw, one.method, one.body))

    def _rehearse(
        self, request: Request, one: Candidate, admission: Admission, accept: Accept
    ) -> Decision | None:
        """Drop what Scrapy would, and note on the rest what we would have done."""
        seen = self._context.store.seen
        verdict = admission.decide(one, lambda _: one.dont_filter or seen.add(one.key))
        is_skipped = verdict.action == DROP and not (verdict is DUPLICATE and one.redirects)
        if is_skipped and not one.note.would:
            one.note = one.note._replace(would=list(verdict))
        one.key = key_of("stock " + self._identity.stock_key(request).hex())
        one.returns, one.max_age = 0, None
        return None if self._mark(request, one, accept) else DUPLICATE


def _write_note(request: Request, one: Candidate) -> None:
    note = one.note
    one.note = note._replace(
        version=notes.VERSION,
        url=one.raw,
        hops=note.inherited + len(one.redirects),
        was_filtered=note.was_filtered if note.is_retry else not one.dont_filter,
    )
    request.meta[notes.KEY] = tuple(one.note)
