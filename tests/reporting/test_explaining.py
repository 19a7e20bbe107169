"""The decision log, `why`, the dry run, the report and rules."""

import gzip
import json
import re
from pathlib import Path

import pytest
from support.crawls import BREADTH_FIRST, STOCK, address, command, command_json
from support.sites import page, prose, tree, wait_for
from support.spiders import Follow

from scrapy_smartdedup import SettingError
from scrapy_smartdedup._learner.rule_files import HEADER, Rule, read_rules
from scrapy_smartdedup._reporting.log import read_log
from scrapy_smartdedup._urls.display import shown

NAMES = prose("names", 12).replace(".", "").split()


def wiki(visit):
    if visit.path == "/":
        extra = ["/a/a/a/a/a/x", "/secret", f"/wiki/{NAMES[0]}?utm_id=1"]
        return page(prose("home"), [*(f"/wiki/{name}" for name in NAMES), *extra])
    return page(prose(visit.path), [f"{visit.path}?do={view}" for view in ("print", "edit")])


def entries(file):
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
@pytest.mark.slow(runs=1)
def test_the_log_holds_every_heuristic_skip_and_no_password(serve, crawl, tmp_path, name):
    site, log = serve(wiki), tmp_path / name
    start = [site.url(), site.url("/secret").replace("://", "://ann:hunter2@")]
    done = crawl(
        start,
        arguments={"listen": True},
        log=str(log),
        deny="secret",
        LOGSTATS_INTERVAL=0.1,
        rate="40/s",
    )
    logged = entries(log)
    assert "hunter2" not in json.dumps(logged)
    assert sum(entry["action"] == "keep" for entry in logged) == len(site.visits)
    assert [e["rule"] for e in logged] == [
        d["rule"] for d in done.decisions if d["rule"] != "duplicate"
    ]
    parked = next(entry for entry in logged if entry["action"] == "park" and entry["pattern"])
    assert "/wiki/" in parked["referer"]
    assert parked["pattern"].startswith("/wiki/")
    assert parked["figure"] > 1
    assert re.search(r"Smart dedup: fetched \d+, parked \d+, dropped \d+", done.log)


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_the_log_survives_a_kill(serve, crawl, tmp_path, name):
    site = serve(tree(900, pause=0.02))
    doomed = crawl.start(
        site.url("/p/1"), log=str(tmp_path / name), log_duplicates=True, experiments=False
    )
    wait_for(lambda: len(site.visits) > 50)
    doomed.kill()
    assert {entry["rule"] for entry in entries(tmp_path / name)} == {"fruitful", "duplicate"}


@pytest.mark.slow(runs=1)
def test_why(serve, crawl, lasting_store, tmp_path):
    site, log = serve(wiki), tmp_path / "log"
    crawl(site.url(), log=str(log), **lasting_store)
    parked = next(url for name in NAMES if (url := f"/wiki/{name}?do=edit") not in site.hits)
    expected = {
        f"/wiki/{NAMES[1]}": "fetched",
        f"/wiki/{NAMES[1]}?fbclid=1": "duplicate",
        "/a/a/a/a/a/x": "skipped",
        "/nowhere": "never_linked",
        parked: "parked",
    }
    for source in (log, address(lasting_store)):
        answers = {target: command_json("why", site.url(target), source) for target in expected}
        assert {target: answer["status"] for target, answer in answers.items()} == expected
        assert "nothing new" in answers[parked]["reason"]
    setting = {}
    exec(
        command("why", site.url(parked), log).out.splitlines()[-1].partition(":")[2].strip(),
        setting,
    )
    assert parked in crawl(site.url(), allow=setting["SMART_DEDUP_ALLOW"]).pages


def test_why_over_quota(serve, crawl, tmp_path):
    site = serve(tree(3))
    crawl(site.url("/p/1"), site_quota=1, log=str(tmp_path / "log"), JOBDIR=str(tmp_path / "job"))
    for source in ("log", "job"):
        assert "SITE_QUOTA" in command_json("why", site.url("/p/2"), tmp_path / source)["remedy"]


def test_commands_find_the_projects_settings(serve, crawl, tmp_path):
    site = serve(tree(3))
    crawl(site.url("/p/1"), JOBDIR=str(tmp_path / "job"))
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = mine\n")
    (tmp_path / "mine.py").write_text("JOBDIR = 'job'\n")
    assert command_json("status", cwd=tmp_path)["seen"] == 3
    assert (
        command_json("smartdedup", "why", site.url("/p/2"), module="scrapy", cwd=tmp_path)["status"]
        == "fetched"
    )


class Texts(Follow):
    def item(self, response):
        return {"url": response.url, "text": response.css("div::text").get()}


@pytest.mark.parametrize(("mode", "misses"), [("adaptive", [2]), ("smart", range(30, 90))])
@pytest.mark.slow(runs=1)
def test_a_dry_run_fetches_what_stock_scrapy_would(serve, crawl, mode, misses):
    site = serve(wiki)
    stock = crawl(site.url(), **STOCK)
    dry = crawl(
        site.url(),
        "reporting.test_explaining.Texts",
        dry_run=True,
        mode=mode,
        deny="secret",
        **BREADTH_FIRST,
    )
    assert sorted(dry.pages) == sorted(stock.pages)
    assert dry.stats["smartdedup/dry_run/would_skip"] > 30
    assert dry.stats["smartdedup/dry_run/would_miss"] in misses
    assert "would have skipped" in dry.log


def test_the_report_in_a_browser(serve, crawl, tmp_path, chromium):
    from playwright.sync_api import sync_playwright  # the oldest versions are tested without it

    site, log, report = serve(wiki), tmp_path / "log", tmp_path / "report.html"
    crawl(site.url(), log=str(log), report=str(tmp_path / "own.html"))
    assert f'id="fetched">{len(site.visits)}<' in (tmp_path / "own.html").read_text()
    evil = "<img src=x onerror=document.title='taken'></script>"
    hostile = [
        {"url": url, "action": "drop", "rule": evil, "pattern": evil}
        for url in ("javascript:alert(1)", f'http://"{evil}/')
    ]
    (tmp_path / "other").write_text(
        "".join(json.dumps(entry) + "\n" for entry in hostile) + '{"cut sh'
    )
    assert "line 3" in command("report", log, tmp_path / "other", "-o", report).err
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        tab = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        asked = []
        tab.on("request", lambda request: asked.append(request.url))
        tab.on("pageerror", lambda error: asked.append(error))
        tab.goto(report.as_uri())
        assert (asked, tab.title(), tab.locator("img").count()) == (
            [report.as_uri()],
            "Crawl report",
            0,
        )
        assert all(link.get_attribute("href").startswith("http") for link in tab.locator("a").all())
        assert tab.inner_text("#fetched") == str(len(site.visits))
        assert (
            tab.inner_text("#answer")
            == "Yes, as far as the fetched pages of each parked kind can tell."
        )
        tab.set_viewport_size({"width": 360, "height": 700})
        tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        table = tab.locator(".site").first
        bars = table.locator(".tree .bar").first.locator("i").all()
        assert "parked" in [bar.get_attribute("class") for bar in bars]
        table.get_by_role("button", name="URLs").click()
        counts = list(map(int, table.locator("tbody td:nth-child(3)").all_inner_texts()))
        assert counts == sorted(counts) != counts[::-1]
        table.locator("input").fill("repeated_segments")
        assert table.locator("tbody tr:visible").count() == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"# mine\n{HEADER}\nsite a.test\n\nprak /x\n", "line 5"),
        (f"{HEADER}\npark /x\n", "line 2"),
        ("smartdedup-rules 2\n", "upgrade"),
    ],
)
def test_a_broken_rule_file_is_refused(tmp_path, text, words):
    Path(file := tmp_path / "rules").write_text(text)
    with pytest.raises(SettingError, match=f"SMART_DEDUP_RULES.*{words}"):
        read_rules(str(file))


def test_why_tells_a_failure_from_a_page(serve, crawl, tmp_path):
    site, log = serve(lambda v: None if v.number else page("", ["/404", "/café"])), tmp_path / "log"
    crawl(site.url(), log=str(log))
    answers = [command_json("why", site.url(target), log) for target in ("/404", "/café", "")]
    assert [answer["status"] for answer in answers] == ["failed", "fetched", "fetched"]
    assert "404" in answers[0]["reason"]
    assert "the log itself" in command("report", log, "-o", log, status=2).err
    assert "not both" in command("why", site.url(), "--json", log, tmp_path, status=2).err


def test_a_torn_gzip_log_is_read_on_both_sides_of_the_tear(tmp_path):
    def member(*numbers):
        lines = (
            json.dumps({"url": f"http://a/{n}", "action": "keep", "rule": "dry"}) for n in numbers
        )
        return gzip.compress("".join(line + "\n" for line in lines).encode())

    (log := tmp_path / "log.gz").write_bytes(member(1, 2) + member(3, 4)[:-20] + member(5, 6))
    warnings = []
    urls = [entry["url"][-1] for entry in read_log(str(log), warnings)]
    assert [url for url in urls if url not in "34"] == [*"1256"]
    assert "cut short" in warnings[0]


@pytest.mark.parametrize(
    "query", ["r1=x&id=1", "id=1&r1=x", "r1=x&r1x", "r1234567=a;r1&" * 99 + "id"]
)
def test_a_rule_parks_no_url_with_a_further_parameter(query):
    regex = Rule("a.test", "park", "", "/?r#=*").regex()
    assert re.search(regex, "http://a.test/?r1=x;y&r2#id=1")
    assert not re.search(regex, "http://a.test/?" + query)


def test_a_password_in_a_nested_url_is_not_shown():
    assert (
        shown("http://a/?to=http%3A%2F%2Fbob%3Apw%40b%2F") == "http://a/?to=http%3A%2F%2Fbob%40b%2F"
    )


@pytest.mark.parametrize(
    ("pattern", "target"),
    [("/a/**?id=*", "/a/?id=1"), ("/a/*", "/a/"), ("/**/edit", "/edit")],
)
def test_a_rule_parks_no_page_that_its_evidence_was_not_about(pattern, target):
    assert not re.search(Rule("a.test", "park", "", pattern).regex(), "http://a.test" + target)
    assert re.search(Rule("a.test", "keep", "", pattern).regex(), "http://a.test" + target)
