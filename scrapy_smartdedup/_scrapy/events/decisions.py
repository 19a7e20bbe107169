"""Turn each decision into stats, log lines, the report, signals and trap alerts."""

import logging

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ... import signals
from ..._bounded import Bounded
from ..._limits.top import SiteCounts
from ..._policy.candidate import Candidate
from ..._policy.context import Events
from ..._policy.decision import DROP, DUPLICATE, KEEP, PARK, RELEASE, Decision
from ..._policy.note import amend, note_in
from ..._recrawl.table import ItemChange
from ..._reporting.digest import Digest
from ..._reporting.log import LogWriter, entry_for
from ..._reporting.new_pages import NewPages
from ..._reporting.outcome import Group
from ..._reporting.progress import FETCHING, PARKING, Progress
from ..._reporting.summary import UNANSWERED
from ..._rules import rule_named
from ..._settings.config import Config
from ..._stores.base import Store
from ..._stores.labels import RELEASED, SAMPLED
from ..._urls.display import shown
from ..._urls.hosts import site_namer
from ..._urls.shapes import any_page
from ..requests import RequestReader
from ..unstable import internals
from .alerts import Alerts, logger

_PATTERNS = 2000  # for which dry pages are counted
_REFUSED = 50_000  # URLs that are known to have been announced
_RELEASES = {RELEASED: Decision(RELEASE, "evidence"), SAMPLED: Decision(RELEASE, "probe")}


class DecisionStream(Events):
    def __init__(
        self, crawler: Crawler, config: Config, alerts: Alerts, store: Store, reader: RequestReader
    ) -> None:
        assert crawler.stats is not None
        self._crawler = crawler
        self._config = config
        self._alerts = alerts
        self._parse = parse = reader.parse
        self._site_of = site_namer(config.site)
        self._parent_of = reader.parent_of
        self.counts = SiteCounts(store.control, config.top_archive)
        self._stats = crawler.stats
        self.is_dry_run = config.dry_run
        self.digest = Digest() if config.report else None
        self.dry_pages: Bounded[str, int] = Bounded(_PATTERNS)
        self.dropped: dict[str, Group] = {}  # by rule, duplicates aside
        self.progress = Progress() if store.is_durable else None
        # What `smartdedup rules` needs: a job has no other record, and a log none of items.
        may_export = config.mode == "adaptive"
        self.new_pages = NewPages(parse) if may_export and store.is_durable else None
        self.new_by_items = NewPages(parse) if may_export and config.log else None
        self._log = LogWriter(config.log) if config.log else None
        self._refused: Bounded[int, None] = Bounded(_REFUSED)
        self._debug = crawler.settings.getbool("DUPEFILTER_DEBUG")
        crawler.signals.connect(self._count_traffic, scrapy_signals.response_downloaded)
        if store.is_durable:
            crawler.signals.connect(self._count_item, scrapy_signals.item_scraped)

    def _count_traffic(self, response: Response, request: Request) -> None:
        self.counts.add("requests", site := self._site_of(self._parse(request.url).host))
        self.counts.add("bytes", site, len(response.body))

    def _count_item(self, response: object) -> None:
        self.counts.add("items", self._parse(getattr(response, "url", "")).host)

    def say_once(self, level: int, message: str, *args: object) -> None:
        self._alerts.say_once(level, message, *args)

    def alert(self, cause: str, site: str, message: str) -> None:
        self._alerts.alert(cause, site, message)

    def released(self, request: Request, candidate: Candidate) -> None:
        """Announce a request that has come back from the parked."""
        if candidate.lane and candidate.lane.flag in _RELEASES:
            self.announce(request, _RELEASES[candidate.lane.flag])

    def count(self, name: str, by: int = 1) -> None:
        self._stats.inc_value("smartdedup/" + name, by)

    def count_duplicate(self) -> None:
        """Count a duplicate, where no log and no receiver wants the request."""
        self.count(f"{DROP}/{DUPLICATE.rule}")
        if self.digest:
            self.digest.duplicates += 1

    def skip(self, request: Request, decision: Decision) -> bool:
        """Announce a drop or a park. False in a dry run: the request goes on, with a note."""
        if not self._config.dry_run:
            self.announce(request, decision)
        elif not (note_in(request.meta).would or decision.rule == "deferred"):  # it only waits
            amend(request.meta, would=list(decision))
        return not self._config.dry_run

    def skip_once(self, request: Request, decision: Decision) -> bool:
        """Skip a URL that is never marked as seen, and announce that once."""
        known = hash(request.url)
        if known not in self._refused and not self.skip(request, decision):
            return False
        self._refused.put(known, None)
        return True

    def downloaded(
        self,
        request: Request,
        verdict: str,
        pattern: str | None = None,
        news: int | None = None,
        *,
        figure: int | None = None,
    ) -> None:
        """Announce the end of a download: `keep`, or in a dry run what would have been."""
        if pattern and verdict in ("dry", "slight"):
            self.dry_pages.put(kind := any_page(pattern), self.dry_pages.get(kind, 0) + 1)
        if self._config.dry_run and (would := note_in(request.meta).would):
            self.count("dry_run/would_skip")
            self.count("dry_run/would_miss", bool(news))
            self.announce(request, Decision(*would), news or 0)
        else:
            self.announce(request, Decision(KEEP, verdict, pattern, figure or news))

    def new_by_item(self, request: Request) -> None:
        """Note that a page whose text brought nothing new has proved worth fetching."""
        if note_in(request.meta).would:
            self.count("dry_run/would_miss")
        for pages in filter(None, (self.new_pages, self.new_by_items)):
            pages.add(request.url, self._parent_of(request))

    def announce(self, request: Request, decision: Decision, news: int | None = None) -> None:
        """Announce a decision. `news` is what a page brought that a dry run would have skipped."""
        action, rule = decision.action, decision.rule
        self.count(f"{action}/{rule}" if news is None else f"dry_run/{action}/{rule}")
        is_mere_duplicate = news is None and decision == DUPLICATE
        if action in (DROP, PARK) and news is None and not is_mere_duplicate:
            self._note_skip(request.url, decision)
        if self.progress and (action in (KEEP, PARK) or news is not None):
            self._publish(self.progress, request, decision, news)
        if self._log or self.digest:
            if not is_mere_duplicate or self._config.log_duplicates:
                self._record(request, decision, news)
            elif self.digest:
                self.digest.duplicates += 1
        self._send(signals.decision_made, decision=decision, request=request)
        if action == RELEASE and self._debug:
            logger.debug("Released %s (%s)", shown(request.url), rule)

    def _publish(
        self, progress: Progress, request: Request, decision: Decision, news: int | None
    ) -> None:
        url, rule = self._parse(request.url), decision.rule
        is_fetched = decision.action == KEEP or news is not None
        if rule not in UNANSWERED and (is_fetched or rule != "deferred"):
            what = FETCHING if is_fetched else PARKING
            progress.add(what, decision.pattern, url)
            self.counts.add("pages", url.host, is_fetched)
        if self.new_pages and is_fetched:
            verdict = "fruitful" if news else rule
            self.new_pages.fetched(request.url, verdict, self._parent_of(request))

    def _record(self, request: Request, decision: Decision, news: int | None) -> None:
        entry = entry_for(request.url, self._parent_of(request), decision, news)
        if self._log:
            self._log.write(entry)
        if self.digest:
            self.digest.add(entry)

    def _note_skip(self, url: str, decision: Decision) -> None:
        site, rule = self._site_of(self._parse(url).host), decision.rule
        if rule == "subdomains":  # or each refused host would have an alert of its own
            site = (decision.pattern or "").removeprefix("*.")
        if rule != "deferred":
            self.counts.add("skips", site)
        if decision.action == DROP:
            _, size, example = self.dropped.get(rule) or Group(rule, 0, shown(url))
            self.dropped[rule] = Group(rule, size + 1, example)
        if self._debug:
            logger.debug("Skipped %s (%s %s)", shown(url), rule, shown(decision.pattern or ""))
        if rule_named(rule).is_trap and not self._alerts.is_recent("trap", site):
            self._alerts.alert("trap", site, f"{site} has a trap ({rule}) at {shown(url)[:300]}")

    def page_changed(self, url: str, change: str) -> None:
        self.count(f"recrawl/{change}")
        self._send(signals.page_changed, url=url, change=change)

    def item_changed(self, one: ItemChange) -> None:
        self.count(f"recrawl/items/{one.change}")
        names = {"key": one.key, "url": one.url, "fields": one.fields}
        self._send(signals.item_changed, item=one.item, change=one.change, **names)

    def _send(self, signal: object, **arguments: object) -> None:
        if internals.has_receivers(self._crawler, signal):
            self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments)

    def flush(self) -> None:
        if self._log and (error := self._log.flush()):
            self._alerts.say_once(logging.ERROR, "The decision log cannot be written: %s", error)

    def close(self) -> None:
        self.flush()
        if self._log:
            self._log.close()
