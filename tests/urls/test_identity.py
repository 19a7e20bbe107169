import csv
import json
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scrapy import Request
from support.cases import rows
from support.crawls import dupefilter
from support.sites import page, prose, redirect
from w3lib.url import canonicalize_url

from scrapy_smartdedup import UrlFilter
from scrapy_smartdedup._urls.canonical import UrlParser
from scrapy_smartdedup._urls.keys import key_of


def are_same(first, second, **settings):
    one = dupefilter(**{"mode": "simple", **settings})
    requests = [Request(url) if isinstance(url, str) else url for url in (first, second)]
    assert not one.request_seen(requests[0])
    return one.request_seen(requests[1])


@pytest.mark.parametrize(("verdict", "first", "second", "why"), rows("aliases.tsv"))
def test_aliases(verdict, first, second, why):
    assert are_same(first, second) == (verdict == "same"), why
    urls = UrlFilter("simple")
    assert (urls.canonical(first) == urls.canonical(second)) == (verdict == "same"), why


@pytest.mark.parametrize(
    ("settings", "first", "second", "same"),
    [
        ({"mirrors": {"www.a.test": "a.test"}}, "http://a.test/x", "http://www.a.test/x", True),
        (
            {"mirrors": [["https://a.test", "http://a.test"]]},
            "http://a.test/",
            "https://a.test/",
            True,
        ),
        ({"mirrors": {"www.a.test": "a.test"}}, "http://a.test/x", "http://www.a.test/y", False),
        (
            {"default_documents": "index.html"},
            "http://a.test/d/",
            "http://a.test/d/index.html",
            True,
        ),
        ({"tracking_params": ["via"]}, "http://a.test/?via=1", "http://a.test/?utm_id=2", True),
        ({"tracking_params": False}, "http://a.test/", "http://a.test/?utm_id=2", False),
        ({"tracking_params": ["-gclid"]}, "http://a.test/", "http://a.test/?gclid=2", False),
        ({"session_params": ["ticket"]}, "http://a.test/?ticket=1", "http://a.test/", True),
        ({"session_params": []}, "http://a.test/a;jsessionid=1", "http://a.test/a", False),
        ({"fragment_routes": True}, "http://a.test/#/a", "http://a.test/#/b", False),
        ({"fragment_routes": True}, "http://a.test/#top", "http://a.test/#/", True),
        ({"allow": "utm_"}, "http://a.test/?utm_id=1", "http://a.test/?utm_id=2", False),
        ({"allow": "a=1"}, "http://a.test/?a=1&b=2", "http://a.test/?b=2&a=1", True),
    ],
)
def test_alias_settings(settings, first, second, same):
    assert are_same(first, second, **settings) == same


def test_method_and_body_are_part_of_identity():
    url = "http://a.test/"
    assert not are_same(url, Request(url, method="POST"))
    assert not are_same(*(Request(url, method="POST", body=body) for body in "ab"))
    assert are_same(*(Request(url, method="POST", body="a") for _ in range(2)))


@pytest.mark.parametrize("meta", [{"verbatim_url": True}, {"smart_dedup": False}])
def test_meta_switches_aliases_off(meta):
    assert not are_same("http://a.test/", Request("http://a.test/?utm_id=1", meta=meta))


class ByLanguage:
    def fingerprint(self, request):
        return request.url.encode() + request.headers.get("Accept-Language", b"")


def test_a_custom_fingerprinter_is_given_the_canonical_url():
    custom = {"REQUEST_FINGERPRINTER_CLASS": ByLanguage}
    assert are_same("http://a.test/?b=1&a=1", "http://a.test/?a=1&b=1&utm_id=1", **custom)
    french = Request("http://a.test/", headers={"Accept-Language": "fr"})
    assert not are_same("http://a.test/", french, **custom)


def test_keys_never_change():
    """Stored jobs hold them."""
    url = UrlParser().parse("HTTP://Bücher.example:80/a/./%7eb c?z=%2f&a=x y#top").text
    assert url == "http://xn--bcher-kva.example/a/~b%20c?a=x+y&z=/"
    assert key_of(url).hex() == "e13f56c9a029e24e"
    assert key_of(url, "POST", b"a=1").hex() == "b425676b07ccbc04"


@pytest.mark.parametrize("mode", ["simple", "adaptive", "smart", "strict"])
@pytest.mark.parametrize(
    ("url", "body"),
    [
        ("http://[::1/x", b""),
        ("http://a.test:99999999999/", b""),
        ("http://a.test/" + "a/%" * 350_000, b""),
        ("http://a.test/?" + "a=1&" * 10_000, b""),
        ("http://a.test/%ff\udcfe?%c3=%28", b""),
        ("http://a.test/", b"[" * 10_000 + b"]" * 10_000),
        ("http://a.test/", b'{"a":' * 10_000),
        ("http://a.test/", b"a=\xff\xfe"),
    ],
    ids=range(8),
)
def test_bad_input_is_judged_by_exact_identity(mode, url, body):
    request = Request("http://a.test/", method="POST" if body else "GET", body=body)
    request._url = url  # Scrapy itself refuses to build some of these
    assert are_same(request, request, mode=mode)


def test_bad_input_is_counted():
    one = dupefilter(mode="smart")
    one.request_seen(Request("http://a.test/" + "a" * 100_000))
    one.request_seen(Request("http://a.test/", method="POST", body="{broken"))
    assert one.crawler.stats.get_value("smartdedup/exact/url") == 1
    assert one.crawler.stats.get_value("smartdedup/exact/body") == 1


def test_we_never_merge_what_browsers_tell_apart(shared):
    """Inputs that we find equal must have the same WHATWG parse, our documented aliases aside."""
    vectors = json.loads((shared / "urlcorpus/vectors/whatwg/urltestdata.json").read_text("utf-8"))
    parse, groups, agreed = UrlParser().parse, {}, []
    for case in vectors:
        is_http = isinstance(case, dict) and case.get("href", "").startswith("http")
        if is_http and (url := parse(case["input"])).host:
            groups.setdefault(url.text, set()).add(parse(case["href"]).text)
            agreed.append(url.text == parse(case["href"]).text)
    assert all(len(pages) == 1 for pages in groups.values())
    assert sum(agreed) > 100  # the rest are left apart: backslashes, tabs and numeric hosts


def test_normalisation_vectors_differ_only_where_pages_may(shared):
    file = shared / "urlcorpus/vectors/crawler-commons/weirdToNormalizedUrls.csv"
    lines = [line for line in file.read_text("utf-8").splitlines() if line.startswith("http")]
    parse = UrlParser().parse
    pairs = [(row[0].strip(), row[1].strip()) for row in csv.reader(lines) if len(row) == 2]
    apart = [pair for pair in pairs if parse(pair[0]).text != parse(pair[1]).text]
    assert len(pairs) > 80
    # Empty segments, nameless parameters and escaped dots in a host may all mean something.
    assert [raw for raw, _ in apart if not re.search(r".//.*//|:////|[?&]=|%2E", raw)] == []


@pytest.mark.parametrize("mode", ["adaptive", "simple", "smart"])
@pytest.mark.engine
@pytest.mark.slow(runs=2)
def test_no_redirect_is_lost_and_a_loop_ends(serve, crawl, mode):
    moves = {
        "/order?b&a": "/order?a&b",
        "/docs/": "/docs/index.html",
        "/cart": "/cart;jsessionid=AB12",
        "/item/1": "/item/2",
        "/loop": "/pool",
        "/pool": "/loop",
    }

    def app(visit):
        if visit.path == "/cookie" and "Cookie" not in visit.headers:
            return redirect("/cookie", **{"Set-Cookie": "a=1"})
        if visit.target in moves:
            return redirect(moves[visit.target])
        return page(prose(visit.target), ["/", "/cookie", *list(moves)[:5]])

    site = serve(app)
    done = crawl(site.url(), mode=mode, default_documents=["index.html"])
    assert sorted(done.pages) == sorted(["/", "/cookie", *list(moves.values())[:4]])
    assert site.hits["/"] == 1
    assert site.hits["/loop"] <= 3
    assert done.stats["smartdedup/drop/redirect_loop"] == 1


def test_scrapys_conventions(serve, crawl):
    site = serve(lambda visit: page(prose(visit.path), ["/a", "/a?utm_id=1", "/"]))
    options = {"DUPEFILTER_DEBUG": True, "LOG_LEVEL": "DEBUG", "experiments": False}
    done = crawl([site.url(), site.url()], arguments={"filtered_start": False}, **options)
    assert (site.hits["/"], done.stats["smartdedup/dont_filter"]) == (3, 2)
    assert done.stats["dupefilter/filtered"] == done.stats["smartdedup/drop/duplicate"] == 10
    assert done.log.count("Filtered duplicate request") == 10
    assert "Smart dedup (adaptive): fetched 4, skipped 10 (10 duplicate)" in done.log


def test_two_crawlers_in_one_process_share_nothing(serve, crawl):
    site = serve(lambda visit: page(prose(visit.path), ["/item/1", "/item/2"]))
    crawl(site.url(), arguments={"also": [{"SMART_DEDUP_MODE": "smart"}]})
    assert site.hits["/"] == 2
    assert site.hits["/item/1"] + site.hits["/item/2"] == 3


PIECES = [*"aZ0/()!$&'*+,;=:@~_-. é[]|", *(f"%{byte:02x}" for byte in range(32, 127) if byte != 37)]
SPELLED = st.lists(st.sampled_from([*PIECES, "%C3%A9"]), max_size=6).map("".join)


@settings(max_examples=2000)
@given(SPELLED, SPELLED)
def test_what_scrapy_merges_we_merge(path, query):
    """Two URLs have one fingerprint if they have one form under `canonicalize_url`."""
    url = Request(f"http://a.test/x{path}?{query}").url
    ours, theirs = (UrlParser().parse(one) for one in (url, canonicalize_url(url)))
    assume(not ours.path.endswith(";"))  # which Scrapy takes off, though a server may heed it
    assert (ours.path, sorted(ours.pairs)) == (theirs.path, sorted(theirs.pairs))
