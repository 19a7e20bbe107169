"""Read the robots.txt files that Scrapy downloads, for `Crawl-delay` and `Clean-param`."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..._errors import SettingError
from ..._learner.rules.requests import learner_for, parks
from ..._limits import robots
from ..._limits.rule import pace_for
from ..._policy.context import Context
from ..._urls.display import printable
from ..._urls.hosts import site_namer
from .alerts import logger


class RobotsHints:
    def __init__(self, crawler: Crawler, context: Context) -> None:
        settings = crawler.settings
        self._user_agent = settings["ROBOTSTXT_USER_AGENT"] or settings["USER_AGENT"] or "*"
        pace = self._pace = context.shared(pace_for) if context.config.crawl_delay else None
        learner = self._learner = context.shared(learner_for) if parks(context) else None
        self._parse = context.parse
        self._site_of = site_namer(context.config.site)
        self._storage = context.storage
        if not settings.getbool("ROBOTSTXT_OBEY"):
            if pace:
                raise SettingError(
                    "SMART_DEDUP_CRAWL_DELAY needs ROBOTSTXT_OBEY = True, or Scrapy does not "
                    "download robots.txt"
                )
        elif pace or learner:
            crawler.signals.connect(self._received, signals.response_received)

    def _received(self, response: Response, request: Request) -> None:
        if "dont_obey_robotstxt" not in request.meta or response.status != 200:
            return
        url = self._parse(request.meta.get("redirect_urls", [request.url])[0])
        if url.target != "/robots.txt":
            return
        text = robots.text_of(response.body)
        if self._pace and (seconds := robots.crawl_delay(text, self._user_agent)):
            self._pace.slow_down(self._site_of(url.host), url.host, seconds)
            logger.info("%s asks for %g s between requests", printable(url.netloc), seconds)
        if self._learner and (names := robots.clean_params(text)):
            with self._storage:
                self._learner.sites[url.netloc].idle.suspect(names, is_hint=True)
