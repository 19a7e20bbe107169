"""What the summary, the report and `why` say, from decisions that are given."""

from scrapy_smartdedup._reporting.digest import Digest
from scrapy_smartdedup._reporting.outcome import Family, Outcome, ParkedSite
from scrapy_smartdedup._reporting.summary import summary_lines
from scrapy_smartdedup._reporting.tree import FETCHED, PARKED, folded
from scrapy_smartdedup._reporting.why import from_log
from scrapy_smartdedup._settings.config import Config

URL = "http://a.test/list?sort=price"


def entry(action, rule, figure=None):
    fields = {"url": URL, "pattern": None, "referer": None}
    return {**fields, "action": action, "rule": rule, "figure": figure}


def test_the_headline_has_the_counts_of_the_lines_below():
    outcome = Outcome("finished", retry="smartdedup retry job")
    families = [
        Family("a.test", "barren", "/list?sort=*", 3013, 4, URL),
        Family("a.test", "wall", "", 1200, 0, "http://a.test/account"),
    ]
    outcome.add_parked([ParkedSite("a.test", families, None)])
    headline, walled, *rest = (line for _, line in summary_lines(Config.read({}), {}, [], outcome))
    assert headline.endswith("skipped 4,213 (3,013 parked, 1,200 behind a login or error page)")
    assert walled.startswith("1,200 URLs") and "For example: http://a.test/account" in walled
    assert "log in" in walled and walled.endswith(": smartdedup retry job")
    assert "3,013 URLs stayed parked" in str(rest) and "3013" not in str(rest)


def test_the_tree_has_a_parked_url_that_an_experiment_asked_for():
    digest = Digest()
    digest.add(entry("keep", "experiment"))
    digest.add(entry("park", "barren"))
    assert folded(digest.forest.roots["a.test"]).counts[PARKED] == 1


def test_a_url_that_is_fetched_under_another_spelling_is_parked_no_more():
    digest = Digest()
    digest.add({**entry("park", "barren"), "url": "http://a.test/list?a=1&b=2"})
    digest.add({**entry("keep", "dry"), "url": "http://a.test/list?b=2&a=1"})
    assert folded(digest.forest.roots["a.test"]).counts == {FETCHED: 1}
    assert not digest.groups(PARKED)


def test_why_advises_a_retry_only_where_a_job_keeps_the_request():
    def remedy(status):
        return from_log(URL, [entry("keep", "http_error", status)], Config.read({})).remedy

    assert "smartdedup retry" in remedy(500)
    assert "no such page" in remedy(404)
