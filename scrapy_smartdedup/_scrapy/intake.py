"""Read a request and ask the rules. This is the one way in, under any scheduler."""

from collections.abc import Callable

from scrapy import Request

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
from .job.scrapy_redis import LegacySeen
from .planner import Planner
from .requests import RequestReader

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

    def is_settled(self, request: Request) -> bool:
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
        for on_link in self._policy.on_link:
            with self._context.storage:
                refusal = on_link(self._reader.read(request))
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
        candidate = self._read(request, is_plain=is_plain)
        if self._config.dry_run:
            refusal = self._dry_run(request, candidate, admission, accept)
        else:
            verdict = admission.decide(candidate, lambda _: self._mark(request, candidate, accept))
            refusal = verdict if verdict.action == DROP else None
        is_lasting = refusal is None or refusal.rule in ("duplicate", "pattern")
        if (
            is_plain
            and is_lasting
            and candidate.max_age is None
            and len(candidate.raw) < _LONGEST_RECENT
        ):
            self._recent.put(candidate.raw, candidate.is_settled)
        if candidate.redirects and not candidate.note.is_retry:
            self._decisions.downloaded(request.replace(url=candidate.redirects[-1]), "redirect")
        return refusal and self.refused(request, candidate, refusal, accept)

    def refused(
        self, request: Request, candidate: Candidate, refusal: Decision, accept: Accept
    ) -> Decision | None:
        """Tell the rules of a refusal, and return it unless one has the request queued."""
        is_queued = any(on_refused(candidate, refusal) for on_refused in self._policy.on_refused)
        self._planner.run()
        if candidate.is_settled and candidate.raw in self._recent:
            self._recent[candidate.raw] = True
        if not is_queued:
            return refusal
        candidate.key = candidate.key or self._identity.key(request)
        _write_note(request, candidate)
        accept(request, candidate, None)
        return None

    def screen(self, request: Request, admission: Admission) -> tuple[Candidate, Decision | None]:
        """Ask the rules but not the seen set, as a dupefilter is asked afterwards."""
        candidate = self._read(request, is_plain=False)
        verdict = admission.decide(candidate, lambda _: True)
        _write_note(request, candidate)
        if verdict.action == DROP and self._config.dry_run:
            self._decisions.skip(request, verdict)
        return candidate, verdict if verdict.action == DROP and not self._config.dry_run else None

    def _read(self, request: Request, *, is_plain: bool) -> Candidate:
        candidate, identity = self._reader.read(request), self._identity
        note = candidate.note
        if candidate.dont_filter or note.is_retry:
            hops = len(request.meta.get("redirect_urls", ()))
            is_sent_again = candidate.dont_filter and (
                note.is_retry or "retry_times" in request.meta
            )
            is_same = (note.url, note.hops) == (candidate.raw, hops)
            candidate.note = note._replace(is_retry=is_sent_again and is_same)
        if self._config.revisit_after:
            candidate.max_age = self._config.max_age(candidate.raw)
        candidate.is_plain = is_plain and not candidate.is_exempt
        candidate.key = key_of(candidate.url.text) if candidate.is_plain else identity.key(request)
        if candidate.redirects and not candidate.dont_filter:
            is_back = any(
                identity.key(request, hop) == candidate.key for hop in candidate.redirects
            )
            if is_back or note.role == notes.REFETCH:
                candidate.returns = candidate.redirects.count(candidate.raw) + 1
        return candidate

    def _mark(self, request: Request, candidate: Candidate, accept: Accept) -> bool:
        if not candidate.url.host:
            self._decisions.count("exact/url")
        # A redirect is never a duplicate of what led to it.
        is_unmarked = candidate.dont_filter or candidate.returns
        if candidate.dont_filter:
            if not (candidate.note.is_retry or candidate.note.role in notes.OURS):
                self._decisions.count("dont_filter")
        elif (
            not is_unmarked
            and candidate.max_age is None
            and self._is_seen_elsewhere(request, candidate)
        ):
            return False
        _write_note(request, candidate)
        return accept(request, candidate, None if is_unmarked else candidate.key)

    def _is_seen_elsewhere(self, request: Request, candidate: Candidate) -> bool:
        if self._legacy and self._legacy.has(request):
            return True
        return bool(
            self._earlier_keys
            and self._earlier_keys.has(candidate.raw, candidate.method, candidate.body)
        )

    def _dry_run(
        self, request: Request, candidate: Candidate, admission: Admission, accept: Accept
    ) -> Decision | None:
        """Drop what Scrapy would, and note on the rest what we would have done."""
        seen = self._context.store.seen
        verdict = admission.decide(
            candidate, lambda _: candidate.dont_filter or seen.add(candidate.key)
        )
        is_skipped = verdict.action == DROP and not (verdict is DUPLICATE and candidate.redirects)
        if is_skipped and not candidate.note.would:
            candidate.note = candidate.note._replace(would=list(verdict))
        candidate.key = key_of("stock " + self._identity.stock_key(request).hex())
        candidate.returns, candidate.max_age = 0, None
        return None if self._mark(request, candidate, accept) else DUPLICATE


def _write_note(request: Request, candidate: Candidate) -> None:
    note = candidate.note
    candidate.note = note._replace(
        version=notes.VERSION,
        url=candidate.raw,
        hops=note.inherited + len(candidate.redirects),
        was_filtered=note.was_filtered if note.is_retry else not candidate.dont_filter,
    )
    request.meta[notes.KEY] = tuple(candidate.note)
