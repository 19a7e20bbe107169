"""Show each response and item to the learner, and fetch again what was blocked."""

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
from ..blocked import PARKED_AS_BLOCKED
from ..kinds import BLOCKED
from ..links import Link
from ..site import Site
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

    def on_send(self, candidate: Candidate) -> None:
        if candidate.url.host:
            self._learner.sites[candidate.url.netloc].began(candidate.url)

    def on_done(self, candidate: Candidate, reply: Reply | None, *, has_failed: bool) -> None:
        if candidate.url.host:
            self._learner.sites[candidate.url.netloc].ended(candidate.url)

    def _site_of(self, link: Link) -> Site:
        return self._learner.sites[link.url.netloc]

    def _followed(self, candidate: Candidate) -> Link:
        """Return the link that was followed, before any redirect on the same site."""
        hops = (url for url in map(self._context.parse, candidate.redirects))
        first = next((url for url in hops if url.netloc == candidate.url.netloc), candidate.url)
        return link_of(candidate)._replace(url=first)

    def on_response(self, candidate: Candidate, reply: Reply) -> None:
        if not reply.is_evidence:
            return
        link = self._followed(candidate)
        if candidate.note.role == EXPERIMENT:
            self._site_of(link).answered(link.url, reply.status, reply.page)
        else:
            self._observe(candidate, link, reply)
        self._recent.plan_experiments(self._learner, link.url.netloc)

    def _observe(self, candidate: Candidate, link: Link, reply: Reply) -> None:
        role, config, its_meta = candidate.note.role, self._context.config, candidate.request.meta
        seen = self._learner.observe(
            link, candidate.url, reply.status, reply.page, is_sample=role == SAMPLE
        )
        reply.pattern, reply.blocked = seen.pattern, seen.blocked
        if reply.page is not None:
            reply.verdict, reply.news = seen.verdict, seen.news * (config.evidence != "items")
        observed = Observed(link, seen, bool(reply.news))
        self._observed[reply] = self._recent.observed[candidate.url.text] = observed
        if seen.repeats:
            its_meta[meta.REPEATS] = seen.repeats
            self._context.events.count("repeats")
            if config.drop_repeats and candidate.is_plain_get and not candidate.item_part:
                reply.refusal = Decision(DROP, "repeat", seen.repeats)
        self._heed_spider(candidate, observed)
        # A cached answer would come again, and a cache is often there to spare the site.
        is_repeatable = its_meta.get(meta.SWITCH, True) and not reply.is_cached
        if reply.is_scheduled and is_repeatable and not candidate.item_part:
            self._recent.add(link.url.text, candidate)
        reply.will_refetch = link.url.text in self._refetch(seen.blocked)
        reply.is_withheld |= reply.will_refetch and role == REFETCH  # the spider has seen it once

    def on_refused(self, candidate: Candidate, decision: Decision) -> bool:
        """Count a redirect that leads nowhere new as the page of its origin."""
        if not candidate.redirects or candidate.note.is_retry or candidate.method != "GET":
            return False
        if (origin := self._context.parse(candidate.redirects[-1])).host:
            link = self._followed(candidate)
            link = link._replace(url=origin) if link.url == candidate.url else link
            is_sample = candidate.note.role == SAMPLE
            seen = self._learner.observe(link, candidate.url, 302, Page(), is_sample=is_sample)
            self._recent.by_url.put(link.url.text, Sent(candidate.request, candidate))
            self._refetch(seen.blocked)
        return False

    def _refetch(self, urls: Iterable[str]) -> list[str]:
        """Park the requests of these pages until the block ends, and return those that could be."""
        return [url for url in urls if self._refetches and self._park_again(url)]

    def _park_again(self, url: str) -> bool:
        if not (sent := self._recent.by_url.pop(url, None)):
            return False
        candidate, tried = sent.candidate, sent.candidate.note
        if (
            candidate.is_allowed
            or candidate.item_part
            or not (tried.was_filtered and candidate.method == "GET")
        ):
            return False
        first = next(iter(candidate.redirects), candidate.raw)
        note = Note(parent=tried.parent, url=first, place=tried.place, role=REFETCH)
        # A URL that always refuses must not count against its site afresh.
        note = note._replace(
            was_filtered=True, refusals=tried.refusals, refused_at=tried.refused_at
        )
        lane = Lane(PARKED, self._context.parse(first).netloc, str(BLOCKED))
        self._context.plan.append(Resend(sent.request, note, lane, PARKED_AS_BLOCKED))
        return True

    def on_item(self, candidate: Candidate, reply: Reply, item: Mapping[str, Any]) -> None:
        seen = self._observed.get(reply)
        if seen and self._site_of(seen.link).credit(
            seen.link, seen.observation, item, reply.contains
        ):
            self._tell_news(candidate, seen)

    def on_callback_end(self, candidate: Candidate, reply: Reply) -> None:
        if observed := self._observed.get(reply):
            self._heed_spider(candidate, observed)
            self._site_of(observed.link).callback_ended(observed.link, observed.observation)
            if reply.page is not None:
                reply.verdict = observed.observation.verdict

    def _heed_spider(self, candidate: Candidate, observed: Observed) -> None:
        """Let the page pay if the spider has said that it does."""
        if candidate.request.meta.get(meta.FRUITFUL):
            self._site_of(observed.link).credit(observed.link, observed.observation, None, bool)
            self._tell_news(candidate, observed)

    def _tell_news(self, candidate: Candidate, observed: Observed) -> None:
        if not observed.has_news:
            observed.has_news = True
            self._context.events.new_by_item(candidate.request)
