"""The one stream of decisions and alerts. Stats, logs, signals and tallies all hang on it."""

from __future__ import annotations

import logging
from collections import Counter
from typing import TYPE_CHECKING

from .. import signals
from .._bounded import Bounded
from .._decision import DROP, DUPLICATE, KEEP, PARK, RELEASE, Decision
from .._explain.digest import Digest, any_page
from .._explain.log import LogWriter, entry_for
from .._settings.config import Config
from .._sites.alerts import AlertGate
from .._sites.couriers import Couriers
from .._sites.top import TopList
from .._stores.base import Board
from .._traps import TRAP_RULES
from .._urls.display import printable, shown
from . import engine
from .meta import annotate, note_of, parent_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from scrapy import Request
    from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_smartdedup")


class Herald:
    def __init__(
        self, crawler: Crawler, config: Config, board: Board, site_of: Callable[[str], str]
    ) -> None:
        assert crawler.stats is not None
        self._crawler = crawler
        self._config = config
        self._site_of = site_of
        self.stats = crawler.stats
        self.top = TopList(board, config.top_archive)
        self.digest = Digest() if config.report else None
        self.waste: Bounded[str, int] = Bounded(2000)  # dry pages, by pattern
        self.skipped: Counter[str] = Counter()
        self._log = LogWriter(config.log) if config.log else None
        self._alerts = AlertGate(board)
        self._couriers = Couriers(config)
        self._said: set[str] = set()
        self._refused: Bounded[int, None] = Bounded(50_000)
        self._debug = crawler.settings.getbool("DUPEFILTER_DEBUG")

    def count(self, name: str, by: int = 1) -> None:
        self.stats.inc_value("smartdedup/" + name, by)

    def say_once(self, level: int, message: str, *args: object) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.log(level, message, *args, extra={"spider": self._crawler.spider})

    def skip(self, request: Request, decision: Decision) -> bool:
        """Announce a drop or a park. False in a dry run: the request goes on, with a note."""
        if not self._config.dry_run:
            self.announce(request, decision)
            return True
        if "would" not in note_of(request):
            annotate(request, would=list(decision))
        return False

    def refuse(self, request: Request, decision: Decision) -> bool:
        """As `skip`, for a URL that is never marked as seen: it is announced only once."""
        known = hash(request.url)
        if known not in self._refused and not self.skip(request, decision):
            return False
        self._refused.put(known, None)
        return True

    def announce(self, request: Request, decision: Decision, news: int | None = None) -> None:
        """`news` is what a page brought that a dry run would have skipped."""
        url, action, rule = request.url, decision.action, decision.rule
        self.count(f"{action}/{rule}" if news is None else f"dry_run/{action}/{rule}")
        if decision != DUPLICATE and action in (DROP, PARK) and news is None:
            self._note_skip(url, decision)
        if self._log or self.digest:
            is_logged = decision != DUPLICATE or self._config.log_duplicates or news is not None
            if is_logged:
                entry = entry_for(url, parent_of(request), decision, news)
                if self._log:
                    self._log.write(entry)
                if self.digest:
                    self.digest.add(entry)
            elif self.digest:
                self.digest.duplicates += 1
        if engine.has_receivers(self._crawler, signals.decision_made):
            self._crawler.signals.send_catch_log(
                signals.decision_made,
                decision=decision,
                request=request,
                spider=self._crawler.spider,
            )
        if action == RELEASE and self._debug:
            logger.debug("Released %s (%s)", shown(url), rule)

    def _note_skip(self, url: str, decision: Decision) -> None:
        site = self._site_of(url)
        if decision.rule == "subdomains":  # or each refused host would have an alert of its own
            site = (decision.pattern or "").removeprefix("*.")
        if decision.rule != "deferred":
            self.top.counts["skips"][site] += 1
        if decision.action == DROP:
            self.skipped[decision.rule] += 1
        if self._debug:
            logger.debug(
                "Skipped %s (%s %s)", shown(url), decision.rule, shown(decision.pattern or "")
            )
        if decision.rule in TRAP_RULES and not self._alerts.is_recent("trap", site):
            self.alert(
                "trap", site, f"{site} sprang a trap ({decision.rule}) at {shown(url)[:300]}"
            )

    def fetched(
        self,
        request: Request,
        verdict: str,
        pattern: str | None,
        news: int | None,
        *,
        figure: int | None = None,
    ) -> None:
        """Each download ends in one decision: `keep`, or in a dry run what would have been."""
        if verdict in ("dry", "slight") and pattern:
            self.waste.put(kind := any_page(pattern), self.waste.get(kind, 0) + 1)
        if would := note_of(request).get("would"):
            self.count("dry_run/would_skip")
            self.count("dry_run/would_miss", bool(news))
            self.announce(request, Decision(*would), news or 0)
        else:
            self.announce(request, Decision(KEEP, verdict, pattern, figure or news))

    def alert(
        self,
        cause: str,
        site: str,
        message: str,
        level: int = logging.WARNING,
        *,
        always_logged: bool = False,
    ) -> None:
        """What stops or stalls this worker is `always_logged`, whoever raised the hour's alert."""
        alert, spider = self._alerts.admit(cause, site, message), self._crawler.spider
        if alert or always_logged:
            logger.log(level, "Alert: %s", printable(message), extra={"spider": spider})
        if alert:
            self.count(f"alert/{cause}")
            self._crawler.signals.send_catch_log(signals.alert_raised, alert=alert, spider=spider)
            self._couriers.send(alert)

    def flush(self) -> None:
        if self._log and (error := self._log.flush()):
            self.say_once(logging.ERROR, "The decision log cannot be written: %s", error)

    def close(self) -> None:
        self.flush()
        self._couriers.close()
        if self._log:
            self._log.close()
