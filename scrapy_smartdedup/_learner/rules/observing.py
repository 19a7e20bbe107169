"""Show each response and item to the learner, and fetch again what met a wall."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from ..._pages.page import Page
from ..._policy import meta
from ..._policy.candidate import Candidate, Reply
from ..._policy.context import Context
from ..._policy.decision import DROP, Decision
from ..._policy.note import EXPERIMENT, REFETCH, SAMPLE, Note
from ..._policy.plan import Resend
from ..._policy.rule import Rule
from ..._stores.base import PARKED
from ..._stores.labels import Lane
from ..learner import WALL, WALLED
from ..links import Link
from .requests import Observed, RecentPages, Sent, learner_for, learns, link_of, parks


class Observing(Rule):
    meanings = {
        "wall": "it gave only a login, challenge or error page",
        "repeat": "its content repeats an earlier page",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._learner, self._recent = context.shared(learner_for), context.shared(RecentPages)
        self._observed: WeakKeyDictionary[Reply, Observed] = WeakKeyDictionary()
        self._refetches = parks(context) and not context.config.dry_run

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return learns(context)

    def on_send(self, one: Candidate) -> None:
        if one.url.host:
            self._learner.fetching(one.url)

    def on_done(self, one: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        if one.url.host:
            self._learner.finished(one.url)

    def _followed(self, one: Candidate) -> Link:
        """Return the link that was followed, before any redirect on the same site."""
        hops = (url for url in map(self._context.parse, one.redirects))
        first = next((url for url in hops if url.netloc == one.url.netloc), one.url)
        return link_of(one)._replace(url=first)

    def on_response(self, one: Candidate, reply: Reply) -> None:
        if not reply.is_evidence:
            return
        link = self._followed(one)
        if one.note.role == EXPERIMENT:
            self._learner.answered(link.url, reply.status, reply.page)
        else:
            self._observe(one, link, reply)
        self._recent.plan_experiments(self._learner, link.url.netloc)

    def _observe(self, one: Candidate, link: Link, reply: Reply) -> None:
        role, config, its_meta = one.note.role, self._context.config, one.request.meta
        seen = self._learner.observe(
            link, one.url, reply.status, reply.page, is_sample=role == SAMPLE
        )
        reply.pattern, reply.walled = seen.pattern, seen.walled
        if reply.page is not None:
            reply.verdict, reply.news = seen.verdict, seen.news * (config.evidence != "items")
        observed = Observed(link, seen, bool(reply.news))
        self._observed[reply] = self._recent.observed[one.url.text] = observed
        if seen.repeats:
            its_meta[meta.REPEATS] = seen.repeats
            self._context.events.count("repeats")
            if config.drop_repeats and one.is_plain_get and not one.item_part:
                reply.refusal = Decision(DROP, "repeat", seen.repeats)
        self._heed_spider(one, observed)
        # A cached answer would come again, and a cache is often there to spare the site.
        is_repeatable = its_meta.get(meta.SWITCH, True) and not reply.is_cached
        if reply.is_scheduled and is_repeatable and not one.item_part:
            self._recent.add(link.url.text, one)
        reply.will_refetch = link.url.text in self._refetch(seen.walled)
        reply.is_withheld |= reply.will_refetch and role == REFETCH  # the spider has seen it once

    def on_refused(self, one: Candidate, decision: Decision) -> bool:
        """Count a redirect that leads nowhere new as the page of its origin."""
        if not one.redirects or one.note.is_retry or one.method != "GET":
            return False
        if (origin := self._context.parse(one.redirects[-1])).host:
            link = self._followed(one)
            link = link._replace(url=origin) if link.url == one.url else link
            is_sample = one.note.role == SAMPLE
            seen = self._learner.observe(link, one.url, 302, Page(), is_sample=is_sample)
            self._recent.by_url.put(link.url.text, Sent(one.request, one))
            self._refetch(seen.walled)
        return False

    def _refetch(self, urls: Iterable[str]) -> list[str]:
        """Park the requests of these pages until the wall goes, and return those that could be."""
        return [url for url in urls if self._refetches and self._park_again(url)]

    def _park_again(self, url: str) -> bool:
        if not (sent := self._recent.by_url.pop(url, None)):
            return False
        one, tried = sent.candidate, sent.candidate.note
        if one.is_allowed or one.item_part or not (tried.was_filtered and one.method == "GET"):
            return False
        first = next(iter(one.redirects), one.raw)
        note = Note(parent=tried.parent, url=first, place=tried.place, role=REFETCH)
        # A URL that always refuses must not count against its site afresh.
        note = note._replace(
            was_filtered=True, refusals=tried.refusals, refused_at=tried.refused_at
        )
        lane = Lane(PARKED, self._context.parse(first).netloc, WALL)
        self._context.plan.append(Resend(sent.request, note, lane, WALLED))
        return True

    def on_item(self, one: Candidate, reply: Reply, item: Mapping[str, Any]) -> None:
        seen = self._observed.get(reply)
        if seen and self._learner.credit(seen.link, seen.observation, item, reply.contains):
            self._tell_news(one, seen)

    def on_callback_end(self, one: Candidate, reply: Reply) -> None:
        if observed := self._observed.get(reply):
            self._heed_spider(one, observed)
            self._learner.callback_ended(observed.link, observed.observation)
            if reply.page is not None:
                reply.verdict = observed.observation.verdict

    def _heed_spider(self, one: Candidate, observed: Observed) -> None:
        """Let the page pay if the spider has said that it does."""
        if one.request.meta.get(meta.FRUITFUL):
            self._learner.credit(observed.link, observed.observation, None)
            self._tell_news(one, observed)

    def _tell_news(self, one: Candidate, observed: Observed) -> None:
        if not observed.has_news:
            observed.has_news = True
            self._context.events.new_by_item(one.request)
