"""Hold what the learner's rules share: the learner, and the last pages and their requests."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..._bounded import Bounded
from ..._policy.candidate import Candidate
from ..._policy.context import Context
from ..._policy.note import EXPERIMENT, Note
from ..._policy.plan import Ask
from ..._settings.config import ALLOWANCE
from ..._urls.hosts import for_site
from ..learner import Learner
from ..links import Link, position_of
from ..rule_files import read_rules
from ..site import Observation

_PAGES = 400  # whose requests are kept; the newer half always is
_SITES = 4000


def parks(context: Context) -> bool:
    is_crawl = context.waiting is not None
    return is_crawl and context.config.mode == "adaptive" and context.installed.dupefilter


def learns(context: Context) -> bool:
    config = context.config
    is_needed = config.mode == "adaptive" or config.drop_repeats or config.dry_run or config.recrawl
    return context.waiting is not None and is_needed


def learner_for(context: Context) -> Learner:
    config = context.config

    def allowance_of(host: str) -> int:
        pages = for_site(config.allowance, host)
        return ALLOWANCE if pages is None else pages

    learner = Learner(
        context.parse,
        context.store.journal,
        rules=read_rules(config.rules) if config.rules else (),
        allowance=allowance_of,
        audit=config.audit,
        experiments=(parks(context) or config.recrawl)
        and config.experiments
        and not config.dry_run,
        by_items=config.evidence == "items",
        dry_run=config.dry_run,
    )
    context.caches.append(learner.sites)
    return learner


def link_of(candidate: Candidate) -> Link:
    return Link(
        candidate.url, candidate.parent, candidate.callback, position_of(candidate.note.place)
    )


@dataclass
class Observed:
    link: Link
    observation: Observation
    has_news: bool


class Sent(NamedTuple):
    request: Any
    candidate: Candidate


class RecentPages:
    """Keeps the last requests, so that one can be sent again as the spider made it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.observed: WeakValueDictionary[str, Observed] = WeakValueDictionary()  # by URL
        self.by_url: Bounded[str, Sent] = Bounded(_PAGES)
        self.by_site: Bounded[str, Any] = Bounded(_SITES)

    def add(self, url: str, candidate: Candidate) -> None:
        self.by_url.put(url, Sent(candidate.request, candidate))
        self.by_site.put(candidate.url.netloc, candidate.request)

    def plan_experiments(self, learner: Learner, site: str) -> None:
        for url, parent, is_made_up in learner.sites[site].experiments.take_due():
            own = self.by_url.get(url.text)
            # Without a request to copy, it would go without the spider's proxy.
            if model := own.request if own else self.by_site.get(site):
                raw = own.candidate.raw if own and own.candidate.url == url else url.text
                note = Note(parent=parent.text, url=raw, role=EXPERIMENT, is_anonymous=is_made_up)
                self._context.events.count("experiments")
                self._context.plan.append(Ask(model, note))
