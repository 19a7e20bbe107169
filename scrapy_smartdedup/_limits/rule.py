"""The way out of the queue: the deny list, the learner, then the site's ban, rate and quotas."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import NamedTuple

from .._policy.decision import DROP, PARK, Decision
from .._learner.learner import Learner
from .pace import Pace
from .quotas import Quotas
from .._stores.background import Steps, run_steps
from .._policy.lists import Lists
from .._urls.keys import KEY_BYTES
from .._policy.candidate import Candidate

GIVEN_UP = "smartdedup_site_given_up"
PERIOD_QUOTA = "smartdedup_period_quota"
_LONGEST_WAIT = 300  # seconds for a quota's next period; a job that is stored ends instead


class Hold(NamedTuple):
    """Why a request may not be downloaded now."""

    decision: Decision | None  # if it is not to wait, or cannot
    kind: str = ""  # what it is parked under
    wait: float = 0
    stop_reason: str = ""  # a stored job does not wait that long, and ends with this reason


class Departure:
    def __init__(
        self,
        lists: Lists,
        learner: Learner | None,
        pace: Pace,
        quotas: Quotas,
        site_of: Callable[[str], str],
        alert: Callable[[str, str, str], object],
        warn_once: Callable[..., object],
    ) -> None:
        """`learner` is given only where it may park."""
        self._lists = lists
        self._learner = learner
        self._pace = pace
        self._quotas = quotas
        self._site_of = site_of
        self._alert = alert
        self._warn_once = warn_once

    def judge(self, one: Candidate) -> Hold | None:
        """The deny list and the evidence may both have changed since the request was queued."""
        if self._lists.deny and (denial := self._lists.denial(one.raw, one.url)):
            return Hold(denial)
        if (
            not (self._learner and one.parent and one.is_plain_get)
            or one.redirects
            or one.note.role
        ):
            return None
        objection = self._learner.decide(one.link)
        if objection and one.item_part:
            if objection[0].action == PARK:
                self._warn_once(
                    "Requests with %s may carry half an item, so they are never parked, though "
                    "pages like theirs keep saying nothing new. If that value is no part of an "
                    "item, give the requests meta={'smart_dedup': True}",
                    one.item_part,
                )
            return None
        return objection and Hold(*objection)

    def known_wait(self, host: str) -> float:
        """A ban or a spent rate that is known without asking the store."""
        site = self._site_of(host)
        wait = self._pace.known_wait(site, host)
        is_closed = wait and (site in self._pace.given_up or self._quotas.spent(site) is not None)
        return 0 if is_closed else wait

    def taking_turn(self, one: Candidate, token: bytes) -> Steps[Hold | None]:
        """Take the site's turn, and a page of its quotas."""
        host = one.url.host
        if (site := self._site_of(host)) in self._pace.given_up:
            return Hold(Decision(DROP, "given_up", site), wait=math.inf, stop_reason=GIVEN_UP)
        if not self.over_quota(one) and (wait := (yield from self._pace.taking_turn(site, host))):
            return Hold(None, wait=wait)
        return (yield from self._charging(one, token))

    def over_quota(self, one: Candidate, *, asks_store: bool = False) -> Decision | None:
        if not self._quotas or one.note.is_retry:
            return None
        site = self._site_of(one.url.host)
        limit = self._quotas.check(site) if asks_store else self._quotas.spent(site)
        return None if limit is None else Decision(DROP, "quota", site, limit)

    def charge(self, one: Candidate) -> Hold | None:
        return run_steps(self._charging(one, os.urandom(KEY_BYTES)))

    def _charging(self, one: Candidate, token: bytes) -> Steps[Hold | None]:
        """A retry is free, and so is a token that was charged before a crash."""
        if not self._quotas or not one.is_page or one.note.is_retry:
            return None
        site = self._site_of(one.url.host)
        refusal = yield from self._quotas.charging(site, token, one.raw)
        if refusal is None:
            return None
        if refusal.is_provisional:
            return Hold(None, wait=refusal.wait or 0)
        period = "" if refusal.wait is None else " for this period"
        self._alert("quota", site, f"{site} has reached its quota of {refusal.limit} pages{period}")
        if refusal.wait is None:
            return Hold(Decision(DROP, "quota", site, refusal.limit))
        decision = Decision(DROP, "period_quota", site, refusal.limit)
        return Hold(decision, "", refusal.wait, PERIOD_QUOTA * (refusal.wait > _LONGEST_WAIT))

    def settle(self, host: str, raw: str, *, is_sent: bool) -> None:
        """What a middleware refused, as for robots.txt, is given back to the quotas."""
        if not self._quotas:
            return
        self._quotas.settle(site := self._site_of(host), raw, is_sent=is_sent)
        if (limit := self._quotas.spent(site)) is not None:
            self._alert("quota", site, f"{site} has reached its quota of {limit} pages")
