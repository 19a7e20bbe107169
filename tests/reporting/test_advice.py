"""Each piece of advice is tested by taking it: a shell reads what was printed."""

import json
import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.crawls import address, command, command_json
from support.sites import Reply, page, prose, tree, wait_for

from scrapy_smartdedup._reporting.advice import allow_entry, described
from scrapy_smartdedup._urls.matchers import url_matcher

from .test_explaining import NAMES, wiki


def in_shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(line, shell=True, text=True, env={**os.environ, "PATH": path})


def setting_in(log, name):
    """The option that the log advises, as `scrapy crawl` would get it from a shell."""
    option = re.search(rf"-s '?{name}=.*", log)[0]
    _, pair = in_shell(f"printf '%s\\n' {option}").splitlines()
    return dict([pair.split("=", 1)])


def command_in(log, name):
    return re.search(rf"smartdedup {name} .*", log)[0]


@pytest.mark.slow(runs=1)
def test_an_option_in_the_summary_brings_the_pages(serve, crawl, lasting_store, tmp_path):
    site, feed = serve(wiki), tmp_path / "items.jsonl"
    job = {**lasting_store, "FEEDS": {str(feed): {"format": "jsonl", "overwrite": True}}}
    first = crawl(site.url(), allow=["it's mine"], **job)
    size, pattern = re.search(r"(\d+)  \S+ (/\S+), such as", first.log).groups()
    allowed = json.loads(setting_in(first.log, "SMART_DEDUP_ALLOW")["SMART_DEDUP_ALLOW"])
    assert allowed == ["it's mine", f"127.0.0.1:{site.server_port} {pattern}"]
    second = crawl(site.url(), **setting_in(first.log, "SMART_DEDUP_ALLOW"), **job)
    assert len(second.pages) >= int(size) and "already finished" not in second.log
    assert len(feed.read_text().splitlines()) == len(first.items + second.items)


def test_the_pattern_in_the_summary_can_be_denied(serve, crawl):
    site = serve(wiki)
    pattern = re.search(r"\d+  (\S+ /\S+), such as", crawl(site.url()).log)[1]
    done = crawl(site.url(), deny=[pattern])
    assert done.stats["smartdedup/drop/deny"] >= len(NAMES)
    assert {f"/wiki/{name}" for name in NAMES[1:]} <= set(done.pages)


@pytest.mark.slow(runs=1)
def test_the_commands_in_the_log_work(serve, crawl, lasting_store, tmp_path):
    broken = {3}
    site = serve(lambda visit: Reply("", 400) if visit.number in broken else tree(7)(visit))
    job = {**lasting_store, "redis_prefix": "my job"}
    if "JOBDIR" in job:
        job["JOBDIR"] += " folder"
    first = crawl(site.url("/p/1"), log=str(tmp_path / "log"), **job)
    assert "1 request failed for good (1 HTTP 400)" in first.log
    command("report", tmp_path / "log", "-o", tmp_path / "report")
    report = (tmp_path / "report").read_text()
    assert "No. Some pages are missing." in report and f'href="{site.url("/p/3")}"' in report
    broken.clear()
    in_shell(command_in(first.log, "retry"))
    assert sorted(crawl(site.url("/p/1"), **job).pages) == ["/p/3", "/p/6", "/p/7"]
    assert (
        "REVISIT_AFTER"
        not in crawl(site.url("/p/1"), revisit_after="1d", **job).log.partition("Spider opened")[2]
    )
    in_shell(command_in(crawl(site.url("/p/1"), **job).log, "reset"))
    assert len(crawl(site.url("/p/1"), **job).pages) == 7


def test_advice_has_no_password_and_works_in_the_project(serve, crawl, redis):
    redis.client.config_set("requirepass", "hunter2")
    url = redis.url.replace("://", "://:hunter2@")
    site = serve(lambda _: Reply("", 400))
    words = command_in(crawl(site.url(), redis_url=url).log, "retry").split()[1:]
    assert "hunter2" not in str(words)
    assert "Queued 1" in command(*words, "-s", f"SMART_DEDUP_REDIS_URL={url}").out
    assert "no such job" in command("reset", url, "--job", "nope", status=2).err


@pytest.mark.slow(runs=1)
def test_unban_revives_a_site_that_was_given_up(serve, crawl, lasting_store):
    refusing = {"a.test"}
    site = serve(lambda visit: Reply("", 429) if visit.host in refusing else tree(5)(visit))
    starts = [site.url("/p/1", host) for host in ("a.test", "slow.test")]
    limits = {"ban_limit": 1, "ban_max": 0.1, "rate": {"slow.test": "1/h"}}
    running = crawl.start(starts, **limits, **lasting_store)
    wait_for(lambda: any(alert["cause"] == "given_up" for alert in running.alerts))
    store = ["--store", address(lasting_store)]
    wait_for(lambda: "given up" in command("ban", *store).out)
    refusing.clear()
    assert "tried again now" in command("unban", "a.test", *store).out
    wait_for(lambda: sum("a.test" in item["url"] for item in running.items) == 5)
    assert "not banned" in command("unban", "a.test", *store, status=2).err


def test_why_does_not_call_a_url_unlinked_on_a_torn_log(serve, crawl, tmp_path):
    site, log = serve(tree(3)), tmp_path / "log"
    crawl(site.url("/p/1"), log=str(log), experiments=False)
    assert command_json("why", site.url("/other"), log)["status"] == "never_linked"
    whole = log.read_text()
    log.write_text(whole[: whole.rindex("/p/")])
    last = json.loads(whole.splitlines()[-1])["url"]
    assert command_json("why", last, log)["status"] == "unknown"
    log.write_text(whole)
    runs = tmp_path / "log.runs"
    runs.write_text(runs.read_text().splitlines()[0])  # as when the crawl is killed
    assert "killed" in command_json("why", site.url("/other"), log)["reason"]
    command("report", log, runs, "-o", tmp_path / "report")
    assert "That is not known" in (tmp_path / "report").read_text()


def test_the_audit_is_the_same_in_the_summary_and_both_reports(serve, crawl, tmp_path):
    site, log = serve(wiki), tmp_path / "log.gz"
    starts = [site.url("/", host) for host in ("a.test", "b.test")]
    done = crawl(starts, log=str(log), log_duplicates=True, report=str(tmp_path / "live"))
    command("report", log, "-o", tmp_path / "later")
    sentences = re.findall(r"[ab]\.test:\d+: \d+ URLs left out\. The last .* or missing", done.log)
    assert len(sentences) == 2
    assert (tmp_path / "live").read_text() == (report := (tmp_path / "later").read_text())
    assert all(sentence in report for sentence in sentences)


def test_a_crawl_that_is_cut_short_says_so(serve, crawl, tmp_path):
    site, report = serve(tree(90)), tmp_path / "report"
    done = crawl(site.url("/p/1"), CLOSESPIDER_PAGECOUNT=3, report=str(report), clean=False)
    assert re.search(r"WARNING: The crawl stopped before its end, with \d+ request", done.log)
    assert "No. Some pages are missing." in report.read_text()


def test_the_report_shows_the_rounds(serve, crawl, tmp_path):
    edits = {}
    site = serve(lambda v: page(edits.get(v.path) or prose(v.path), ["/p/1", "/p/2"]))
    job = {"JOBDIR": str(tmp_path / "job"), "recrawl": True, "report": str(tmp_path / "report")}
    crawl(site.url(), **job)
    edits["/p/2"] = prose("edited")
    assert "changed" in in_shell(command_in(crawl(site.url(), **job).log, "changes"))
    rows = re.findall(r"<tr><td>\d</td>.*", (tmp_path / "report").read_text())
    rounds = [re.findall(r">(\d)<", row)[:4] for row in rows]  # items: in all, new and changed
    assert rounds == [["2", "3", "0", "1"], ["1", "3", "3", "0"]]
    assert command_json("status", job["JOBDIR"])["round"] == 2


@pytest.mark.parametrize("name", ["report", "rules"])
def test_a_full_disk_leaves_the_old_file(tmp_path, name):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    (tmp_path / "log").write_text('{"url": "http://a.test/", "action": "keep", "rule": "dry"}\n')
    (tmp_path / "old").write_text(old := "smartdedup-rules 1\nsite a.test\npark /x/*\n")
    words = [sys.executable, "-Bm", "scrapy_smartdedup", name, "log", "-o", "old"]
    done = subprocess.run(words, cwd=tmp_path, preexec_fn=fill_disk, capture_output=True)
    assert (done.returncode, (tmp_path / "old").read_text()) == (2, old)
    assert b"cannot write old" in done.stderr
    assert sorted(file.name for file in tmp_path.iterdir()) == ["log", "old"]


@pytest.mark.parametrize(
    ("pattern", "target", "entry"),
    [
        ("[rule1] /item/#?tab=*", "/item/3?tab=x", "a.test /item/#?tab=*"),
        ("/wiki/Oak?do=edit", "/wiki/Elm?do=edit", "a.test /wiki/*?do=edit"),
        ("/shop?sort=*", "/shop?size=l", "a.test /shop?**"),
        ("/**", "/a/b/7", "a.test /a/b/#"),
        ("GET /item/{number}", "/item/3", "a.test /item/*"),
        (None, "/p?b=2&a=1", "a.test /p?a=1&b=2"),
        (None, "/caf%C3%A9", "a.test /caf%C3%A9"),
    ],
)
def test_an_entry_is_short_and_covers_its_example(pattern, target, entry):
    assert allow_entry(pattern, f"http://a.test{target}") == entry
    assert url_matcher(entry, is_generous=True).search(f"http://a.test{target}")


def test_a_callback_is_put_into_words():
    assert described("[rule1] /a") == "/a (links of the spider's rules[1])"
    assert described("[parse_item] /a") == "/a (links for parse_item())"
