"""Rates, bans, the top list, alerts and steering."""

import json
import sqlite3
import ssl
import time
from contextlib import closing
from email.utils import formatdate

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from support.crawls import address, command, command_json
from support.redis_servers import free_port
from support.sites import Reply, page, prose, tree, wait_for

from scrapy_smartdedup import Guard, SettingError
from scrapy_smartdedup._limits.bans import pause_for, retry_after
from scrapy_smartdedup._limits.top import SiteCounts, hour_of, top_rows
from scrapy_smartdedup._stores.sqlite.control import SqliteControl

FILTERED = {"filtered_start": True}


def test_one_rate_holds_over_three_workers(serve, crawl, redis):
    site = serve(tree(100))
    options = {"arguments": FILTERED, "redis_url": redis.url, "rate": "20/1s", "burst": 5}
    team = [crawl.start(site.url("/p/1"), **options) for _ in range(3)]
    assert sum(len(one.wait().pages) for one in team) == 100
    assert site.visits[-1].at - site.visits[0].at >= (100 - 6) / 20 - 0.5


def test_a_throttled_site_does_not_hold_up_a_free_one(serve, crawl, any_store):
    site = serve(lambda v: page(prose(v.target), [f"/p/{n}" for n in range(40) if v.path == "/"]))
    starts = [site.url("/", host) for host in ("slow.test", "free.test")]
    crawl.start(starts, rate={"slow.test": "1/20s"}, burst=1, CONCURRENT_REQUESTS=4, **any_store)
    wait_for(lambda: sum(visit.host == "free.test" for visit in site.visits) == 41)
    assert sum(visit.host == "slow.test" for visit in site.visits) <= 3


def test_the_rate_holds_under_another_scheduler(serve, crawl):
    site = serve(tree(8))
    crawl(site.url("/p/1"), rate="5/1s", SCHEDULER="scrapy.core.scheduler.Scheduler")
    assert site.visits[-1].at - site.visits[0].at > 1


@pytest.mark.parametrize(
    ("status", "headers"), [(429, {"Retry-After": "1"}), (503, {"Retry-After": "1"}), (429, {})]
)
@pytest.mark.slow(runs=3)
def test_a_refusal_pauses_the_site_and_uses_no_retry(serve, crawl, any_store, status, headers):
    site = serve(
        lambda visit: Reply("", status, headers) if len(site.visits) == 3 else tree(9)(visit)
    )
    done = crawl(site.url("/p/1"), RETRY_TIMES=0, CONCURRENT_REQUESTS=1, site_quota=9, **any_store)
    assert len(done.pages) == 9
    assert site.visits[3].at - site.visits[2].at > 0.9
    assert [alert["cause"] for alert in done.alerts] == ["ban", "quota"]


def test_a_site_that_keeps_refusing_is_given_up(serve, crawl, any_store):
    site = serve(lambda visit: Reply("", 429) if visit.host == "a.test" else tree(5)(visit))
    starts = [site.url("/p/1", host) for host in ("a.test", "b.test")]
    done = crawl(starts, ban_limit=2, ban_max=0.2, clean=False, **any_store)
    assert (len(done.pages), done.stats["finish_reason"]) == (5, "smartdedup_site_given_up")
    assert [alert["cause"] for alert in done.alerts] == ["ban", "given_up"]


def test_retry_after():
    assert retry_after(formatdate(1060, usegmt=True), formatdate(1000, usegmt=True)) == 60
    assert [retry_after(text) for text in ("7", "-1", "soon", None)] == [7, None, None, None]
    assert [pause_for(*given, 600) for given in [(None, 1), (None, 4), (9999, 1)]] == [1, 8, 600]


def test_the_top_list(serve, crawl, lasting_store):
    site = serve(tree(7))
    crawl([site.url("/p/1", "a.test"), site.url("/p/7", "b.test")], deny="/p/3", **lasting_store)
    hours = {hour_of(time.time() - ago) for ago in (0, 120)}
    rows = [
        row for hour in hours for row in command_json("top", address(lasting_store), "--hour", hour)
    ]
    totals = [
        sum(row[name] for row in rows if row["key"] == "b.test")
        for name in ("requests", "skips", "bytes")
    ]
    assert totals[:2] == [5, 1]
    assert totals[2] > 500


@pytest.mark.parametrize("name", ["top.jsonl", "top.sqlite"])
def test_old_hours_are_archived_once_and_then_deleted(tmp_path, name):
    control, now, file = SqliteControl(None), time.time(), tmp_path / name
    top = SiteCounts(control, str(file))
    top.add("requests", "a'; DROP", 3)
    top.flush(now)
    top.retire(now)
    assert not file.exists()
    for hours in (2, 3, 50):
        assert top_rows(control, hour_of(now), 5)
        top.retire(now + hours * 3600)
    assert not top_rows(control, hour_of(now), 5)
    if name == "top.jsonl":
        assert json.loads(file.read_text())["requests"] == 3
    else:
        with closing(sqlite3.connect(file)) as db:
            assert db.execute("SELECT key, requests FROM top_v1").fetchall() == [("a'; DROP", 3)]


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope.content.decode())
        return "250 OK"


def test_an_alert_goes_out_once_over_all_workers(serve, crawl, redis, tmp_path):
    authority, tls, mailbox = (
        trustme.CA(),
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH),
        Mailbox(),
    )
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    smtp = Controller(
        mailbox,
        "127.0.0.1",
        free_port(),
        server_hostname="localhost",
        tls_context=tls,
        require_starttls=True,
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"p@ss"),
    )
    smtp.start()
    hook, site = serve(lambda _: "ok"), serve(tree(60, pause=0.05))
    options = {
        "redis_url": redis.url,
        "alert_hourly": 10,
        "alert_webhook": hook.url("/hook"),
        "alert_smtp": f"smtp+starttls://bot:p%40ss@127.0.0.1:{smtp.port}?cafile={tmp_path}/ca.pem",
        "alert_to": ["ops@a.test"],
    }
    try:
        team = [one.wait() for one in [crawl.start(site.url("/p/1"), **options) for _ in range(2)]]
    finally:
        smtp.stop()
    assert [alert["cause"] for one in team for alert in one.alerts] == ["hourly"]
    assert [json.loads(visit.body)["site"] for visit in hook.visits] == ["127.0.0.1"]
    assert len(mailbox) == 1
    assert "Subject: [smartdedup] hourly 127.0.0.1" in mailbox[0]


def test_a_slow_or_dead_receiver_holds_up_nothing(serve, crawl):
    hook = serve(lambda _: time.sleep(8))
    site = serve(
        lambda visit: tree(20)(visit).replace("</ul>", '<a href="/a/a/a/a/a/x">x</a></ul>')
    )
    dead = {"alert_smtp": f"smtp://127.0.0.1:{free_port()}", "alert_to": "ops@a.test"}
    done = crawl(site.url("/p/1"), alert_webhook=hook.url(), **dead)
    assert len(done.pages) == 20
    assert "could not be sent by mail" in done.log
    assert "Not all alerts were sent by webhook" in done.log


@pytest.mark.slow(runs=1)
def test_steering_a_running_crawl(serve, crawl, lasting_store):
    links = [f"/{kind}/{n}" for kind in ("keep", "cut") for n in range(30)]
    site = serve(lambda visit: page(prose(visit.path), links if visit.path == "/" else []))
    store = ["--store", address(lasting_store)]
    running = crawl.start(site.url("/", "www.a.test"), rate="10/1s", **lasting_store)
    wait_for(lambda: site.visits)
    assert command_json("ban", "a.test", "--for", "1h", *store)[0]["site"] == "a.test"
    assert command_json("deny", "/keep/1", *store) == [{"deny": "/keep/1"}]
    time.sleep(2)
    paused_at = len(site.visits)
    assert "regular expression" in command("deny", "(", *store, status=2).err
    assert command_json("allow", "x", *store) and not command_json("allow", "x", "--remove", *store)
    assert len(site.visits) == paused_at < 50
    command("unban", "a.test", *store)
    running.wait()
    assert not any(visit.path.startswith("/keep/1") for visit in site.visits[paused_at:])
    assert running.stats["smartdedup/drop/deny"] + len(site.visits) == 61


@pytest.mark.slow(runs=0)
def test_allow_lets_parked_requests_through(serve, crawl, lasting_store):
    links = [f"/?view={word}" for word in prose(0, 10).split()]
    site = serve(lambda visit: page("", links))
    crawl.defaults = {"allowance": 0}
    assert len(crawl(site.url(), **lasting_store).pages) < 60
    command("allow", "view=", "--store", address(lasting_store))
    crawl(site.url(), **lasting_store)
    assert len(site.hits) == 81


def test_the_guard(any_store):
    guard = Guard(address(any_store) if any_store else None)
    assert [guard.throttle("10.0.0.1", "1/m", burst=1).limited for _ in range(3)] == [
        False,
        False,
        True,
    ]
    guard.ban("10.0.0.1", "1h")
    assert (guard.banned_for("10.0.0.1") > 3000, guard.banned_for("10.0.0.2")) == (True, 0)
    assert guard.unban("10.0.0.1")
    guard.count("10.0.0.1", size=5)
    assert guard.top()[0]["bytes"] == 5
    with pytest.raises(SettingError, match="30/60s"):
        guard.throttle("k", "30 per")
    guard.close()


def test_parked_pages_do_not_wait_for_another_sites_rate(serve, crawl):
    """The views with text are deferred, as most views have none."""
    views = [f"/p/{n}?view={view}" for n in range(30) for view in ("print", "talk")]

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [f"/p/{n}" for n in range(30)])
        subject = visit.target if visit.query.get("view") == "talk" else visit.path
        return page(prose(subject, 8), [one for one in views if one.startswith(visit.path + "?")])

    site = serve(app)
    crawl.start([site.url("/", "slow.test"), site.url("/")], rate={"slow.test": "1/h"})
    wait_for(lambda: sum("talk" in target for target in site.hits) == 30)


@pytest.mark.slow(runs=0)
def test_one_url_that_always_refuses_does_not_cost_the_site(serve, crawl, any_store):
    site = serve(lambda visit: Reply("", 429) if visit.number == 31 else tree(31)(visit))
    done = crawl(site.url("/p/1"), ban_max=0.1, CONCURRENT_REQUESTS=1, clean=False, **any_store)
    assert (len(done.pages), done.stats["finish_reason"]) == (30, "finished")


@pytest.mark.engine
def test_a_pause_holds_under_a_download_delay(serve, crawl):
    def app(visit):
        if len(site.visits) == 3:
            return Reply("", 429, {"Retry-After": "2"})
        return page(prose(visit.path), [f"/p/{n}" for n in range(8)])

    site = serve(app)
    crawl(site.url(), DOWNLOAD_DELAY=0.2)
    assert sum(0 < visit.at - site.visits[2].at < 1.9 for visit in site.visits) <= 1


def test_requests_that_waited_for_robots_txt_keep_to_the_rate(serve, crawl):
    site = serve(lambda visit: time.sleep(2) if visit.path == "/robots.txt" else page())
    crawl([site.url(f"/p/{n}") for n in range(6)], rate="4/1s", ROBOTSTXT_OBEY=True)
    assert site.visits[-1].at - site.visits[1].at > 0.7


@pytest.mark.engine
def test_a_stop_does_not_wait_for_a_pause_to_end(serve, crawl, tmp_path):
    site = serve(
        lambda v: Reply("", 429, {"Retry-After": "600"}) if v.number is None else tree(3)(v)
    )
    job = {"JOBDIR": str(tmp_path / "job"), "ROBOTSTXT_OBEY": True}
    running = crawl.start(site.url("/p/1"), **job)
    wait_for(lambda: running.alerts)
    running.process.terminate()
    assert running.wait(clean=False, seconds=30).stats["finish_reason"] == "shutdown"
    assert list(site.hits) == ["/robots.txt"]
    assert command_json("status", job["JOBDIR"])["queued"] == 1


def test_an_operator_can_ban_one_host_of_a_domain(serve, crawl, tmp_path):
    site = serve(tree(30))
    job = {"JOBDIR": str(tmp_path / "job"), "site": "domain"}
    crawl([], **job)
    command("ban", "www.shop.test", "--store", job["JOBDIR"])
    running = crawl.start([site.url("/p/1", f"{n}.shop.test") for n in ("www", "help")], **job)
    wait_for(lambda: len(site.visits) >= 30)
    assert {visit.host for visit in site.visits} == {"help.shop.test"}
    assert "www.shop.test is banned by an operator" in running.log


def test_a_crawl_that_stops_while_robots_txt_waits_fetches_nothing(serve, crawl):
    site = serve(lambda _: "User-agent: *\nDisallow: /")
    crawl(site.url("/p/1"), rate="1/h", ROBOTSTXT_OBEY=True, CLOSESPIDER_TIMEOUT=1, clean=False)
    assert "/p/1" not in site.hits
