"""A crawl with its own exported rules loses nothing, and fetches less."""

import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy.linkextractors import LinkExtractor
from support.crawls import command
from support.sites import page, prose
from support.spiders import Follow

from scrapy_smartdedup._learner.rule_files import Rule, read_rules
from scrapy_smartdedup._reporting import new_pages
from scrapy_smartdedup._reporting.export import may_overlap
from scrapy_smartdedup._reporting.new_pages import NewPages
from scrapy_smartdedup._urls.canonical import UrlParser

from .test_explaining import NAMES, wiki

SOURCES = ("log", "job")


def first_crawl(crawl, tmp_path, start, spider="Follow"):
    """The crawl, and a rule file from its log and one from its job."""
    done = crawl(start, spider, log=str(tmp_path / "log"), JOBDIR=str(tmp_path / "job"))
    for source in SOURCES:
        command("rules", tmp_path / source, "-o", tmp_path / f"{source}.rules")
    return done, [tmp_path / f"{source}.rules" for source in SOURCES]


def test_rules_carry_over(serve, crawl, tmp_path):
    site = serve(wiki)
    _, files = first_crawl(crawl, tmp_path, site.url())
    for source, rules in zip(SOURCES, files, strict=True):
        second = crawl(site.url(), rules=str(rules))
        assert {f"/wiki/{name}" for name in NAMES} <= {t.partition("?")[0] for t in second.pages}
        views = [
            target for target in second.pages if target.startswith("/wiki/") and "?do=" in target
        ]
        assert len(views) == second.stats["smartdedup/release/probe"]  # none but the audit's
        assert second.stats["smartdedup/park/rules"] and second.stats["smartdedup/release/probe"]
        code = command("rules", tmp_path / source, "--regex").out
        extractor = eval(code, {"LinkExtractor": LinkExtractor})
        assert extractor.matches(site.url("/wiki/new"))
        assert not extractor.matches(site.url("/wiki/new?do=edit"))
    rules.write_text(rules.read_text() + "keep /**?do=print&**\n")
    third = crawl(site.url(), rules=str(rules), log=str(tmp_path / "third"))
    assert {f"/wiki/{name}?do=print" for name in NAMES} <= set(third.pages)
    edited = read_rules(str(rules))
    command("rules", tmp_path / "third", "-o", rules)
    assert {rule[:4] for rule in edited} <= {rule[:4] for rule in read_rules(str(rules))}


def test_no_rule_covers_a_page_for_the_sake_of_its_views(serve, crawl, tmp_path):
    def app(visit):
        name = visit.query["id"]
        views = [f"/w?id={name}&do={view}" for view in NAMES[:12]]
        return page(prose(name), [*views, *(f"/w?id={other}" for other in NAMES[:9])])

    start = serve(app).url("/w?id=home")
    for rules in first_crawl(crawl, tmp_path, start)[1]:
        assert {f"/w?id={n}" for n in NAMES[:9]} <= set(crawl(start, rules=str(rules)).pages)


@pytest.mark.slow(runs=0)
def test_no_rule_parks_a_pager_that_will_grow(serve, crawl, tmp_path):
    """Each pager goes on past its last page, and each product has views."""
    sizes = dict.fromkeys(NAMES[:5], 1) | {NAMES[5]: 2}

    def app(visit):
        _, folder, name = visit.path.ljust(2, "/").split("/")
        if folder == "p":
            views = [(f"{visit.path}?view={view}", view) for view in ("print", "mail")]
            return page(prose(name, 6), views)
        if not folder:
            return page(prose("home"), [(f"/c/{name}", name) for name in sizes])
        at = int(visit.query.get("page", 1))
        names = [f"{name}-{at}-{n}" for n in range(10 * (at <= sizes[name]))]
        pager = [(f"/c/{name}?page={n}", str(n)) for n in range(2, 31)]
        return page("", [*((f"/p/{one}", prose(one, 1)) for one in names), *pager])

    def products(done):
        return {target for target in done.pages if re.fullmatch("/p/[^?]*", target)}

    site = serve(app)
    _, files = first_crawl(crawl, tmp_path, site.url())
    crawl.defaults = {}
    second = crawl(site.url(), rules=str(files[0]))
    assert len(products(second)) == 70
    assert second.stats["smartdedup/parked"] > 20
    assert len({rule[:4] for file in files for rule in read_rules(str(file))}) == len(
        read_rules(str(files[0]))
    )
    sizes[NAMES[0]] = 4
    assert len(products(crawl(site.url(), rules=str(files[1])))) == 100


class Prices(Follow):
    def item(self, response):
        return {"url": response.url, "price": response.css("[data-price]::attr(data-price)").get()}


def test_no_rule_covers_pages_that_only_their_items_tell_apart(serve, crawl, tmp_path):
    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [(f"/p/{name}", name) for name in NAMES[:20]])
        size = visit.query.get("v") if visit.query.get("v") == "large" else ""
        text = f'{prose(visit.path)}<b data-price="{prose(visit.path + size, 1)}"></b>'
        views = [(f"{visit.path}?v={view}", "Show") for view in ("a", "b", "c")]
        return page(f'{text}<p><a href="{visit.path}?v=large">Large</a></p>', views)

    site = serve(app)
    first, files = first_crawl(crawl, tmp_path, site.url(), "reporting.test_export.Prices")
    large = [site.url(target) for target in first.pages if "large" in target]
    assert len(large) == 20
    parking = [rule for file in files for rule in read_rules(str(file)) if rule.verb == "park"]
    assert not any(re.search(rule.regex(), url) for rule in parking for url in large)


WORDS = st.sampled_from(["a", "b", "7", "12", "a7", "2024-01-02", ""])
TARGETS = st.builds(
    lambda path, query: "/" + "/".join(path) + "?" + "&".join(map("=".join, query.items())),
    st.lists(WORDS, max_size=3),
    st.dictionaries(st.sampled_from("xy"), WORDS),
)
PATTERNS = st.builds(
    lambda path, query, end: "/" + "/".join(path) + (f"?{query}{end}" if query else ""),
    st.lists(st.sampled_from(["a", "#", "a#", "*", "**", "#-#-#"]), max_size=3),
    st.sampled_from(["", "**", "x=*", "x=#", "x=a&y=*"]),
    st.sampled_from(["", "&**"]),
)


@given(st.lists(TARGETS, min_size=5, max_size=20), st.lists(PATTERNS, min_size=10, max_size=10))
def test_the_account_of_new_pages_covers_each_of_them(targets, patterns):
    parse = UrlParser().parse
    pages, urls = NewPages(parse), [parse(f"http://a.test{target}") for target in targets]
    with patch.object(new_pages, "_NAMED", 1):
        for url in urls:
            pages.fetched(url.text, "fruitful", None)
    covers = [entry.split(" ")[2] for entry in pages.entries if entry.startswith("like")]
    for pattern in patterns:
        regex = re.compile(Rule("a.test", "park", "", pattern).regex())
        for url in (url for url in urls if regex.search(url.text)):
            is_named = f"url a.test {url.target}" in pages.entries
            assert is_named or any(may_overlap(pattern, cover) for cover in covers)
