"""Hold a request for its site's ban, rate and quotas."""

import logging
import math
import os

from .._policy.candidate import Candidate, Reply
from .._policy.context import Context
from .._policy.decision import DROP, Decision
from .._policy.rule import Hold, Rule
from .._stores.background import Steps
from .._stores.base import HELD
from .._urls.hosts import site_namer
from .._urls.keys import KEY_BYTES
from .pace import Pace
from .quotas import Quotas

GIVEN_UP = "smartdedup_site_given_up"
PERIOD_QUOTA = "smartdedup_period_quota"
_LONGEST_WAIT = 300  # seconds for a quota's next period; a job that is stored ends instead


def pace_for(context: Context) -> Pace:
    return Pace(context.config, context.store.control)


def quotas_for(context: Context) -> Quotas:
    return Quotas(context.config, context.store.control)


class BansAndRates(Rule):
    meanings = {"given_up": "its site kept refusing requests"}

    def __init__(self, context: Context) -> None:
        self._pace, self._quotas = context.shared(pace_for), context.shared(quotas_for)
        self._site_of = site_namer(context.config.site)
        self._is_stored = context.store.is_durable

    def known_wait(self, host: str) -> float:
        """Return the seconds of a ban or a spent rate that is known without asking the store."""
        site = self._site_of(host)
        wait = self._pace.known_wait(site, host)
        is_closed = wait and (site in self._pace.given_up or self._quotas.spent(site) is not None)
        return 0 if is_closed else wait

    def on_turn(self, candidate: Candidate) -> Steps[Hold | None]:
        host = candidate.url.host
        if (site := self._site_of(host)) in self._pace.given_up:
            if self._is_stored:
                return Hold(wait=math.inf, stop_reason=GIVEN_UP)
            return Hold(Decision(DROP, "given_up", site), stop_reason=GIVEN_UP)
        if self._quotas.spent(site) is not None and not candidate.note.is_retry:
            return None  # it need not wait to be refused
        wait = yield from self._pace.taking_turn(site, host)
        return Hold(wait=wait) if wait else None


class SiteQuotas(Rule):
    meanings = {
        "quota": "its site had reached its quota ({} pages)",
        "period_quota": "its site had reached its quota for the period ({} pages)",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._quotas = context.shared(quotas_for)
        self._site_of = site_namer(context.config.site)

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return bool(context.config.site_quota or context.config.period_quota)

    def refusal(self, candidate: Candidate, *, asks_store: bool = False) -> Decision | None:
        """Return the decision for a request whose site has used up its total quota."""
        if candidate.note.is_retry:
            return None
        site = self._site_of(candidate.url.host)
        limit = self._quotas.check(site) if asks_store else self._quotas.spent(site)
        return None if limit is None else Decision(DROP, "quota", site, limit)

    def _token(self, candidate: Candidate) -> bytes:
        """Return what is charged. A request that comes back from a crash has the same again."""
        if not candidate.order:
            return os.urandom(KEY_BYTES)
        may_recur = candidate.dont_filter or candidate.redirects or candidate.note.role
        return (
            candidate.order
            if may_recur or self._context.config.revisit_after
            else candidate.order[-KEY_BYTES:]
        )

    def on_turn(self, candidate: Candidate) -> Steps[Hold | None]:
        if not candidate.is_page or candidate.note.is_retry:
            return None
        site = self._site_of(candidate.url.host)
        refusal = yield from self._quotas.charging(site, self._token(candidate), candidate.raw)
        if refusal is None:
            return None
        if refusal.is_provisional:
            return Hold(wait=refusal.wait or 0)
        if refusal.wait is None:
            self._alert(site, f"{refusal.limit} pages")
            is_kept = candidate.lane and self._context.store.is_durable
            lane = candidate.lane._replace(kind=HELD) if candidate.lane and is_kept else None
            return Hold(Decision(DROP, "quota", site, refusal.limit), lane)
        self._alert(site, f"{refusal.limit} pages for this period")
        reason = PERIOD_QUOTA if refusal.wait > _LONGEST_WAIT else ""
        if candidate.lane and not self._context.config.dry_run:
            until = "run" if reason and self._context.store.is_durable else "period"
            message = "Requests to %s wait for the next %s"
            self._context.events.say_once(logging.INFO, message, site, until)
        return Hold(Decision(DROP, "period_quota", site, refusal.limit), None, refusal.wait, reason)

    def on_done(self, candidate: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        self.settle(candidate, is_sent=True)

    def settle(self, candidate: Candidate, *, is_sent: bool) -> None:
        """Confirm a charge, or give it back if a middleware refused the request."""
        self._quotas.settle(
            site := self._site_of(candidate.url.host), candidate.raw, is_sent=is_sent
        )
        if (limit := self._quotas.spent(site)) is not None:
            self._alert(site, f"{limit} pages")

    def _alert(self, site: str, quota: str) -> None:
        self._context.events.alert("quota", site, f"{site} has reached its quota of {quota}")
