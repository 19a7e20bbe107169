import re
from pathlib import Path

import pytest
from support.crawls import command
from support.sites import tree

from scrapy_smartdedup import SettingError
from scrapy_smartdedup._settings.config import Config

PROJECT = Path(__file__).parents[2] / "example_project"


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MODE", "clever", "adaptive, simple, smart, strict"),
        ("DENY", ["(open"], "regular expression"),
        ("ALLOW", 7, "regular expression"),
        ("SITE_QUOTA", -1, "0 or more"),
        ("SITE_QUOTA", {"a.test": 1.5}, "whole number"),
        ("SITE_QUOTA", {"https://a.test/": 1}, "host name"),
        ("RATE", "30 per", '"30/60s"'),
        ("RATE", "0/1s", '"30/60s"'),
        ("RATE", {"*": "1/0s"}, '"30/60s"'),
        ("THRESHOLDS", {"kids": 3}, "children"),
        ("BLOOM_ERROR_RATE", 1, "between 0 and 1"),
        ("REVISIT_AFTER", "soon", '"12h"'),
        ("DRY_RUN", "perhaps", "True or False"),
        ("MIRRORS", 5, "a dict"),
        ("REDIS_URL", "http://:hunter2@host", "redis://"),
        ("ALERT_SMTP", "smtp://host", "ALERT_TO"),
    ],
)
def test_a_bad_value_names_the_setting_and_what_is_allowed(name, value, words):
    with pytest.raises(SettingError, match=f"SMART_DEDUP_{name}.*{re.escape(words)}") as raised:
        Config.read({f"SMART_DEDUP_{name}": value})
    assert "hunter2" not in str(raised.value)


def test_values_can_be_given_as_text():
    config = Config.read(
        {
            "SMART_DEDUP_DENY": "[?&]a{1,2}=",
            "SMART_DEDUP_ALLOW": '["x", "y"]',
            "SMART_DEDUP_SITE_QUOTA": '{"A.test": 5, "*": null}',
            "SMART_DEDUP_RATE": "5/m",
            "SMART_DEDUP_REVISIT_AFTER": '{"*": "1d", "/news": 60}',
        }
    )
    assert [one.pattern for one in (*config.deny, *config.allow)] == ["[?&]a{1,2}=", "x", "y"]
    assert config.site_quota == {"a.test": 5, "*": None}
    assert config.rate == {"*": (5, 60)}
    assert (config.max_age("http://a/news"), config.max_age("http://a/")) == (60, 86_400)


def test_bloom_cannot_forget():
    with pytest.raises(SettingError, match="cannot forget"):
        Config.read({"SMART_DEDUP_SEEN": "bloom", "SMART_DEDUP_REVISIT_AFTER": "1d"})


@pytest.mark.parametrize("setting", ["MODE=clever", "DENY_FILE=missing", "LOG=scrapy.cfg/log"])
@pytest.mark.slow(runs=2)
def test_scrapy_crawl_stops_before_any_request(serve, setting):
    site = serve(tree(1))
    words = ["crawl", "pages", "-a", f"url={site.url('/p/1')}", "-s", f"SMART_DEDUP_{setting}"]
    done = command(*words, module="scrapy", cwd=PROJECT, status=1)
    assert f"SMART_DEDUP_{setting.partition('=')[0]}" in done.err.strip().splitlines()[-1]
    assert not site.visits


def test_a_misspelt_name_and_a_rival_dupefilter_are_warned_of(serve, crawl):
    rival = "scrapy.dupefilters.RFPDupeFilter"
    done = crawl(
        serve(tree(3)).url("/p/1"),
        site_qouta=1,
        DUPEFILTER_CLASS=rival,
        arguments={"filtered_start": True},
    )
    assert "Did you mean SMART_DEDUP_SITE_QUOTA?" in done.log
    assert "shuts out SmartDupeFilter" in done.log
    assert len(done.pages) == 3
