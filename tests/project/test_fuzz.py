"""Properties of the parsers that we wrote. `scripts/fuzz` runs them at length."""

import json
import re
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from parsel import Selector
from scrapy import Request
from support.crawls import dupefilter
from support.sites import prose

from scrapy_smartdedup import Decision, SettingError, StoreError, UrlFilter
from scrapy_smartdedup._learner.learner import Learner
from scrapy_smartdedup._learner.ledger import Ledger
from scrapy_smartdedup._learner.links import Link
from scrapy_smartdedup._learner.rule_files import HEADER, Rule, read_rules, write_rules
from scrapy_smartdedup._learner.rules.chains import Chains, Step
from scrapy_smartdedup._limits.bans import retry_after
from scrapy_smartdedup._packed import PackedTable
from scrapy_smartdedup._pages.page import read_markup, read_text
from scrapy_smartdedup._reporting.log import LogWriter, entry_for, read_log
from scrapy_smartdedup._routes.filter import PatternFilter
from scrapy_smartdedup._settings.config import NAMES, Config
from scrapy_smartdedup._settings.values import rate
from scrapy_smartdedup._stores.description import checked, description_of
from scrapy_smartdedup._stores.labels import Lane
from scrapy_smartdedup._stores.site_cache import SiteCache
from scrapy_smartdedup._stores.sqlite.store import FolderStore
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.canonical import UrlParser
from scrapy_smartdedup._urls.shapes import masked


def pieces(*known):
    return st.lists(st.sampled_from(known) | st.text(max_size=2), max_size=12).map("".join)


PLAIN = (
    "/ / / . .. ? & = a b 1 80 : , + @ ~ - utm_id sid index.html 2024-01 %20 %C3 .php .json".split()
)
ODD = "% %2F %2e %7E %25 %41 # #/ ; ;jsessionid=1 [ ] é { } * \\".split()
ORIGINS = st.sampled_from(
    [
        "http://a.test",
        "https://a.test:443",
        "http://a.test:443",
        "http://a.test:0080",
        "http://A.test.",
        "https://1.2.3.4:8080",
        "http://u:p@[::1]",
        "http://",
    ]
)
URLS = st.builds(
    "{}/{}".format,
    ORIGINS,
    pieces(*PLAIN, *ODD) | st.lists(st.sampled_from(PLAIN), max_size=12).map("".join),
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)
BODIES = (
    st.binary(max_size=30)
    | VALUES.map(lambda value: json.dumps(value).encode())
    | pieces("--b", "\r\n", 'name="', '"', "=", "&").map(str.encode)
)


@given(URLS, st.booleans())
def test_the_fast_path_gives_what_the_plain_one_does(url, routes):
    parser = UrlParser(Aliases(fragment_routes=routes))
    assert parser.parse(url) == parser.parse_plainly(url)


@given(URLS)
def test_the_canonical_form_is_its_own(url):
    parse = UrlParser().parse
    assert parse(parse(url).text).text == parse(url).text


@given(st.lists(URLS, max_size=4), st.sampled_from(["simple", "adaptive", "smart"]))
def test_the_dupefilters_fast_paths_agree_with_its_plain_one(urls, mode):
    fast, plain = dupefilter(mode=mode), dupefilter(mode=mode)
    for url in urls * 2:
        with suppress(ValueError):  # Scrapy refuses the URL
            requests = Request(url), Request(url, meta={"smart_dedup": True})
            assert fast.request_seen(requests[0]) == plain.request_seen(requests[1])
    for one in (fast, plain):
        one.close("finished")


@given(
    st.lists(st.tuples(URLS | st.text(), BODIES), max_size=5), st.sampled_from(["smart", "strict"])
)
def test_no_request_is_kept_twice_or_raises(requests, mode):
    urls = UrlFilter(mode, thresholds={"children": 1, "site_values": 1})
    for url, body in requests:
        for request in ((url,), (url, "POST", body)):
            urls.decide(*request)
            assert not urls.keep(*request)


MARKUP = pieces(
    *("<a href='", "'>", "</a>", "<img src='", "<script>", "</script>", "<p>", "</p>"),
    *('{"a":', "}", "1", "2024", " ", ",", "May", "http://[", "/2024/05", "²"),
)


@given(st.lists(st.tuples(URLS, MARKUP), min_size=1, max_size=4), st.booleans())
def test_whatever_came_before_a_page_with_a_sentence_of_its_own_pays(pages, is_dated):
    parse, rule = UrlParser().parse, "calendar" if is_dated else "growth"
    learner, chains = Learner(parse), Chains({"calendar_steps": 1, "growth_steps": 1})
    own, parent = parse("http://a.test/2024/06/x" if is_dated else "http://a.test/x"), None
    for raw, text in pages:
        if (url := parse(raw)).host:
            for page in (read_text(text), read_markup(Selector(text, type="html").root)):
                learner.observe(Link(url, parent), url, 200, page)
                chains.arrive(url, parent, Step(rule, 0), page)
                chains.follow(url, parse(raw + "/y"))
            parent = url
    page = read_markup(Selector(f"<p>{prose('own', 6)}</p>{text}", type="html").root)
    assert learner.observe(Link(own, parent), own, 200, page).news
    chains.arrive(own, parent, Step(rule, 5), page)
    assert chains.follow(own, parse(own.text + "y")) == Step(rule, 0)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # from `re`, on a legal pattern such as [[
@given(st.sampled_from(NAMES), VALUES | pieces("1", "/", "s", "[", "{", '"', "(", ":"))
def test_any_setting_is_read_or_refused_by_name(name, value):
    try:
        Config.read({name: value})
    except SettingError as error:
        assert name in str(error)


@given(pieces("1", "0", "/", "s", ".", "h", " ", "Mon, 1 Jan 2024 ", "GMT", ":"))
def test_rates_and_retry_after(text):
    assert (retry_after(text) or 0) >= 0
    with suppress(ValueError):
        assert min(rate(text)) > 0


@given(pieces("park /", "keep /", "site a", "\n", "*", "#", "?", "&", "=", "[", "]", " ", "{}"))
def test_a_rule_file_is_refused_by_its_line_or_survives_being_written_again(text):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "f")).write_text(f"{HEADER}\nsite a.test\n{text}", "utf-8")
        try:
            rules = read_rules(str(file))
        except SettingError as error:
            assert re.search(r"line \d+", str(error))
            return
        file.write_text("\n".join(write_rules(rules)), "utf-8")
        again = read_rules(str(file))
    assert [re.compile(one.regex()) for one in again] == [re.compile(one.regex()) for one in rules]


@given(URLS)
def test_a_url_with_its_numbers_masked_is_a_pattern_for_itself(raw):
    url = UrlParser().parse(raw)
    assume(url.host and url.text.startswith(url.origin))  # patterns know no logins
    assert re.search(Rule(url.netloc, "keep", "", masked(url.target)).regex(), url.text)


@given(
    st.lists(URLS, min_size=3, max_size=3), st.sampled_from(["log", "log.gz"]), st.integers(1, 60)
)
def test_a_log_torn_by_one_run_keeps_what_the_others_wrote(urls, name, lost):
    entries = [entry_for(url, None, Decision("keep", f"run{n}")) for n, url in enumerate(urls)]
    with tempfile.TemporaryDirectory() as folder:
        file, warnings = Path(folder, name), []
        for entry in entries:
            with closing(LogWriter(str(file))) as writer:
                writer.write(entry)
            if entry is entries[1]:
                file.write_bytes(file.read_bytes()[:-lost])
        read = list(read_log(str(file), warnings))
    assert read == entries or (read == entries[::2] and warnings)


@given(VALUES)
def test_stored_state_is_read_or_refused(value):
    with suppress(StoreError):
        assert checked(json.dumps(value), None, "here")["format"] == 1
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(FolderStore(Path(folder), description_of(Config()))) as store,
    ):
        store.journal.exchange("a", 0, b"C" + zlib.compress(json.dumps(["", value]).encode()))
        with suppress(StoreError):
            assert SiteCache(lambda _: Ledger(), store.journal)["a"].size > 0


@given(st.text(), st.text())
def test_a_sites_text_cannot_break_a_lanes_name(host, slot):
    assert Lane.parse(str(lane := Lane("q", host, slot))) == lane
    assert "\0" not in str(lane)


@given(
    st.lists(
        st.tuples(
            st.lists(st.sampled_from([0, 1, 2, 255]), min_size=4, max_size=4).map(bytes),
            st.integers(0, 2),
        ),
        max_size=300,
    )
)
def test_the_packed_table_is_a_dict(writes):
    table = PackedTable(4, values=True)
    for key, value in writes:
        table.put(key, bytes([value]))
    assert len(table) == len(dict(writes))
    assert all(table.get(key) == value for key, value in dict(writes).items())


@given(st.lists(st.lists(st.binary(min_size=2, max_size=2), max_size=300), max_size=5))
def test_the_packed_table_takes_batches_as_a_dict_would(batches):
    table, plain = PackedTable(2, values=True), {}
    for value, keys in enumerate(batches):
        expected = []
        for key in keys:
            expected.append(plain.get(key))
            plain.setdefault(key, value)
        assert table.get_or_put(keys, bytes([value])) == expected
    assert len(table) == len(plain)
    assert all(table.get(key) == value for key, value in plain.items())


SEGMENTS = st.sampled_from(["a", "edit", "7", "x1y2z3", "Talk:", ""]) | st.text("abc", max_size=4)


@given(st.lists(st.lists(SEGMENTS, max_size=4), max_size=120))
def test_the_quick_way_to_a_drop_agrees_with_the_plain_one(paths):
    config = Config.read({"SMART_DEDUP_MODE": "smart", "SMART_DEDUP_THRESHOLDS": {"children": 5}})
    quick, plain = PatternFilter(config), PatternFilter(config)
    for segments in paths:
        url = UrlParser().parse("http://a.test/" + "/".join(segments))
        assert (quick.repeat(url.text) or quick.judge(url)).action == plain.judge(url).action
