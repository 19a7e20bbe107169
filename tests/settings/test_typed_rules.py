"""Rules as people type them."""

import re
from unicodedata import normalize

import pytest
from scrapy import Request
from support.crawls import command
from support.sites import page, prose

from scrapy_smartdedup import SettingError, UrlFilter
from scrapy_smartdedup._learner.rule_files import HEADER, read_rules
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._urls.matchers import typed_pattern, url_matcher

A = "http://a.test"


def denies(url, **settings):
    return UrlFilter("simple", **settings).decide(url).rule == "deny"


@pytest.mark.parametrize(
    ("typed", "meant", "other"),
    [
        ("/über-uns/", f"{A}/über-uns/team", f"{A}/uber-uns/"),
        ("/über", f"{A}/%c3%bcber", f"{A}/%c3%b6ber"),
        (normalize("NFD", "/café"), f"{A}/café", f"{A}/cafe"),
        ("/café", normalize("NFD", f"{A}/café"), f"{A}/cafe"),
        ("q=grün", f"{A}/?q=gr%FCn", f"{A}/?q=grun"),
        ("/[а-я]{5}$", f"{A}/поиск", f"{A}/сад"),
        (re.compile("/ÜBER", re.I), f"{A}/über", f"{A}/aber"),
        ("^(?!.*/商品/)", f"{A}/検索/", f"{A}/商品/1"),
        ("ü|%C3%A4", f"{A}/%C3%A4", f"{A}/ö"),
        (r"//straße\.test/", "http://straße.test/", "http://strasse.test/"),
        ("/old files/", f"{A}/old files/1", f"{A}/oldfiles/"),
        ("/**?sort=*&**", f"{A}/b/c?page=2&sort=up", f"{A}/b?resort=up"),
        ("a.test/**?sort=*", f"{A}:81/b?sort=up&utm_id=1", "http://b.test/b?sort=up"),
        ("https://a.test/b/**", f"{A}/b/c/d", f"{A}/c/b/d"),
        ("a.test /item/#", f"{A}/item/12", f"{A}/item/12/reviews"),
        ("a.test [rule1] /list?page=#", f"{A}/list?page=2", f"{A}/list?page=2&size=9"),
        ("[parse] /item/*", f"{A}/item/x", f"{A}/item"),
        ("*/cal/{date}", f"{A}/cal/2031/05", f"{A}/call"),
        ("bücher.test /größe/**?färbung=grün", "http://bücher.test/größe/x?färbung=grün", A),
    ],
)
def test_each_list_matches_what_was_meant(tmp_path, typed, meant, other):
    config = Config.read({"SMART_DEDUP_ALLOW": [typed], "SMART_DEDUP_REVISIT_AFTER": {typed: 5}})
    (file := tmp_path / "deny").write_text(f"{typed}\t # why: [x]\n", "utf-8")
    for url, expected in ((meant, True), (other, False)):
        for spelling in (url, Request(url).url):
            assert denies(spelling, deny=[typed]) == expected
            assert bool(config.allow[0].search(spelling)) == expected
            assert (config.max_age(spelling) == 5) == expected
            assert not isinstance(typed, str) or denies(spelling, deny_file=file) == expected


@pytest.mark.parametrize(
    "regex", ["/#", "/app/#/", "/a/*/b", "/tag/*", "/a/.*", r"/\w{4}$", "/lists?page=", r"/a\**"]
)
def test_a_regex_denies_no_more_and_no_less_than_it_says(regex):
    targets = "/1 /#x /app/1/ /app/#/ /a/x/b /a/b /tags /über /lists?page= /listpage= /a*".split()
    for url in (Request(A + target).url for target in targets):
        assert denies(url, deny=[regex]) == bool(re.search(regex, url)), url


@pytest.mark.parametrize(("typed", "target"), [("/p/#", "/p/7"), ("/p?color=*", "/p?color=red")])
def test_a_pattern_that_is_also_a_regex(caplog, typed, target):
    assert Config.read({"SMART_DEDUP_ALLOW": typed}).allow[0].search(A + target)
    assert not caplog.text
    assert not denies(A + target, deny=typed)
    assert denies(A + target, deny=re.search("write '(.*)'", caplog.text)[1])
    assert url_matcher(typed_pattern("a.test", f"[parse] {typed}")).search(A + target)


@pytest.mark.parametrize("typed", ["/a/(b", "/(a|b)/**", "/***", "*.pdf"])
def test_what_is_neither_is_refused(typed):
    with pytest.raises(SettingError, match=r"regular expression .* or a short pattern"):
        UrlFilter(deny=[typed])


@pytest.mark.parametrize("line", ["/x[^ #]$", "/x[^ #]$ #a", '"/x.$",  # pasted', r"r'/x\w$',"])
def test_lines_of_a_deny_file(tmp_path, line):
    (file := tmp_path / "deny").write_text(line)
    assert [denies(A + target, deny_file=file) for target in ("/xy", "/xyz")] == [True, False]


def test_a_file_in_another_encoding_is_refused_by_its_line(tmp_path):
    (file := tmp_path / "deny").write_text("# für uns\n/a\n/über\n", "cp1252")
    with pytest.raises(SettingError, match="line 3, is not in UTF-8"):
        UrlFilter(deny_file=file)


def test_a_rule_file_outside_ascii(tmp_path):
    (file := tmp_path / "rules").write_text(
        f"{HEADER}\nsite Bücher.test:81\npark /über/*?größe[]=#\n", "utf-8"
    )
    (rule,) = read_rules(str(file))
    assert rule.site == "xn--bcher-kva.test:81"
    assert re.search(rule.regex(), UrlFilter().canonical("http://bücher.test:81/über/a?größe[]=4"))


def test_other_settings_outside_ascii():
    urls = UrlFilter(
        tracking_params=["källa*"],
        session_params=["сессия"],
        default_documents=["übersicht.html"],
        mirrors={"www.straße.test": "https://straße.test"},
        allowed_hosts=["straße.test"],
    )
    url = Request("http://www.straße.test/übersicht.html?källa2=a&сессия=b").url
    assert urls.canonical(url) == Request("https://straße.test/").url
    assert urls.keep(url)


def test_patterns_given_by_command_steer_a_job(serve, crawl, tmp_path):
    targets = ["/über-uns/", "/list?sort=up", "/a/a/a/a/a/7", "/list"]
    site, job = serve(lambda visit: page(prose(visit.target), targets)), tmp_path / "job"
    crawl([], JOBDIR=str(job))
    for words in (("deny", "/über-uns/"), ("deny", "/**?sort=*&**"), ("allow", "/a/a/a/a/a/#")):
        assert words[1] in command(*words, "--store", job).out
    assert set(crawl(site.url(), JOBDIR=str(job)).pages) == {"/", *targets[2:]}
