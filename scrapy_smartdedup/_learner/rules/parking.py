"""Park the links that the learner puts off, and bring them back when their site is idle."""

import logging
from collections import defaultdict

from ..._policy.candidate import Candidate
from ..._policy.context import Context
from ..._policy.decision import DUPLICATE, PARK, Decision
from ..._policy.note import REFETCH, REPLACEMENT, SAMPLE
from ..._policy.plan import Move, Release
from ..._policy.rule import FILTER, TRAPS, Hold, Idle, Rule
from ..._stores.base import PARKED
from ..._stores.labels import RELEASED, SAMPLED, Label, Lane
from ..._urls.keys import key_of
from ..kinds import Kind
from ..learner import Learner
from ..links import Link, position_of
from .requests import RecentPages, learner_for, link_of, parks


class Parking(Rule):
    """Parks links. In any other mode than `adaptive`, it only releases what was parked."""

    components = (TRAPS, FILTER)
    meanings = {
        "barren": "pages of its kind kept bringing nothing new ({} in a row)",
        "deferred": "it waits for its kind to prove useful, which so far has brought nothing new",
        "rules": "a line of SMART_DEDUP_RULES matches it",
        "mirror": "the same page was fetched under another host name or scheme",
        "default_document": "the same page was fetched with or without a name such as index.html",
    }

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.learner = context.shared(learner_for) if parks(context) else None
        self._recent = context.shared(RecentPages)

    @classmethod
    def is_used(cls, context: Context) -> bool:
        return context.waiting is not None

    def on_enqueue(self, candidate: Candidate) -> Decision | None:
        learner, config = self.learner, self._context.config
        if not (learner and candidate.url.host):
            return None
        candidate.is_settled = False
        self._place(learner, candidate)
        if candidate.parent and not config.dry_run:
            candidate.rank = learner.rank(link_of(candidate))
        if candidate.is_plain and not (candidate.is_exempt or candidate.item_part):
            url = learner.identity(candidate.url)
            if url.text != candidate.url.text:
                candidate.key = key_of(url.text)
                # It may have been fetched under the key that it had before a part proved idle.
                # The learner remembers all rounds, so a round goes by its own pages.
                if (
                    not config.recrawl
                    and candidate.max_age is None
                    and learner.has_fetched(candidate.url)
                ):
                    return DUPLICATE
        return None

    def _place(self, learner: Learner, candidate: Candidate) -> None:
        """Note where the link stood on its page."""
        if candidate.parent and not (candidate.note.place or candidate.redirects):
            page = self._recent.observed.get(candidate.parent.text)
            seen = page.observation if page else None
            at = learner.link(candidate.url, candidate.callback, candidate.parent, seen).at
            candidate.note = candidate.note._replace(place=tuple(at))

    def on_refused(self, candidate: Candidate, decision: Decision) -> bool:
        """Queue a duplicate in place of a parked request, if the duplicate would not be parked."""
        learner, is_get = self.learner, candidate.method == "GET" and candidate.url.host
        if not (learner and is_get and decision is DUPLICATE) or self._context.config.dry_run:
            return False
        is_fetched = learner.has_fetched(candidate.url)
        is_wanted = bool(
            candidate.is_exempt
            or candidate.redirects
            or candidate.item_part
            or not candidate.parent
        )
        candidate.is_settled = is_fetched or is_wanted
        if is_fetched:
            return False
        self._place(learner, candidate)
        link = link_of(candidate)
        if is_replacement := learner.found_again(link, is_wanted=is_wanted):
            candidate.note = candidate.note._replace(role=REPLACEMENT)
            candidate.rank = learner.rank(link)
        candidate.is_settled |= is_replacement or learner.is_owed(candidate.url)
        return is_replacement

    def on_dequeue(self, candidate: Candidate) -> Hold | None:
        if not (learner := self.learner):
            return None
        flag = candidate.lane.flag if candidate.lane else ""
        if flag in (RELEASED, SAMPLED) and candidate.note.role not in (REPLACEMENT, REFETCH):
            if learner.is_needless(candidate.url):  # an equal one was queued meanwhile
                return Hold(DUPLICATE)
            if flag == SAMPLED:
                candidate.amend(role=SAMPLE)
        if (
            candidate.redirects
            or candidate.note.role
            or not (candidate.parent and candidate.is_plain_get)
        ):
            return None
        if not (objection := learner.decide(link_of(candidate), was_parked=flag == RELEASED)):
            return None
        decision, kind = objection
        if not candidate.item_part:
            lane = (
                Lane(PARKED, candidate.url.netloc, str(kind)) if decision.action == PARK else None
            )
            return Hold(decision, lane)
        if decision.action == PARK:
            self._context.events.say_once(
                logging.WARNING,
                "Requests with %s may carry half an item, so they are never parked, though "
                "pages like theirs keep saying nothing new. If that value is no part of an "
                "item, give the requests meta={'smart_dedup': True}",
                candidate.item_part,
            )
        return None

    def on_parked(self, candidate: Candidate, lane: Lane) -> None:
        if self.learner:
            self.learner.parked(link_of(candidate), Kind.parse(lane.slot))

    def on_idle(self, idle: Idle) -> float | None:
        """Take the next turn of the second pass, or of the audit."""
        sites: defaultdict[str, dict[Kind, int]] = defaultdict(dict)
        for name, size in idle.parked.items():
            if (lane := Lane.parse(name)).slot and self.learner:
                sites[lane.host][Kind.parse(lane.slot)] = size
            else:  # it has no kind, or this mode parks nothing
                self._context.plan.append(Release(lane, lane.as_queued(RELEASED)))
        waits = [
            self._review(self.learner, Lane(PARKED, site), kinds)
            for site, kinds in sites.items()
            if self.learner
            and (idle.hosts is None or Lane(PARKED, site).as_queued("").host in idle.hosts)
        ]
        return min(filter(None, waits), default=None)

    def _review(self, learner: Learner, site: Lane, kinds: dict[Kind, int]) -> float:
        plan, released = self._context.plan, site.as_queued(RELEASED)
        review = learner.review(site.host, kinds)
        misplaced = [
            Move(entry, released)
            for kind in review.recheck
            for entry, label in self._context.labels(site._replace(slot=str(kind)))
            if learner.is_misplaced(self._link_in(label), kind)
        ]
        if review.recheck and not misplaced:
            review = learner.review(site.host, kinds)
        plan += misplaced
        sampled = site.as_queued(SAMPLED)
        plan += [
            Release(site._replace(slot=str(one)), sampled, is_sample=True) for one in review.samples
        ]
        plan += [Release(site._replace(slot=str(one)), released) for one in review.release]
        self._recent.plan_experiments(learner, site.host)
        return review.wait

    def _link_in(self, label: Label) -> Link:
        parse = self._context.parse
        parent = parse(label.parent) if label.parent else None
        return Link(parse(label.url), parent, label.callback, position_of(label.place))

    def on_steering(self, *, is_start: bool) -> None:
        """Queue the parked requests that the allow list, or a rule file, now lets through."""
        context = self._context
        learner = self.learner if is_start and context.config.rules else None
        for lane in context.lanes(PARKED) if context.lists.allow or learner else ():
            for entry, label in context.labels(lane):
                if context.lists.allows(label.url) or (
                    learner and not learner.decide(self._link_in(label))
                ):
                    context.plan.append(Move(entry, lane.as_queued(RELEASED)))
