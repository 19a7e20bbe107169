"""Workers that share a real Redis, while it and they fail."""

import json
import pickle
import time

import pytest
import trustme
from scrapy import Request
from scrapy_redis.spiders import RedisSpider
from support.crawls import STOCK, command, command_json
from support.redis_servers import free_port
from support.sites import tree, wait_for
from support.spiders import Follow

from scrapy_smartdedup._stores.description import FORMAT

FILTERED = {"filtered_start": True}
THEIRS = {"SCHEDULER": "scrapy_redis.scheduler.Scheduler", "SCHEDULER_PERSIST": True}


def workers(crawl, site, url, count=2, **settings):
    options = {"arguments": FILTERED, "redis_url": url, "lease": 2, **settings}
    return [crawl.start(site.url("/p/1"), **options) for _ in range(count)]


def pages_of(crawls):
    return {target for one in crawls for target in one.wait().pages}


@pytest.mark.parametrize("seen", ["exact", "bloom"])
@pytest.mark.slow(runs=1)
def test_workers_never_both_fetch_a_page(serve, crawl, redis, seen):
    site = serve(tree(200, pause=0.1))
    team = workers(crawl, site, redis.url, seen=seen, SCHEDULER_SERIALIZER="json")
    assert len(pages_of(team)) == len(site.visits) == 200
    assert all(one.pages and "scheduler/unserializable" not in one.stats for one in team)


def test_a_quota_holds_over_all_workers(serve, crawl, redis):
    site = serve(tree(400, pause=0.05))
    assert (
        len(pages_of(workers(crawl, site, redis.url, 3, site_quota=120))) == len(site.visits) == 120
    )


@pytest.mark.engine
def test_a_dead_workers_requests_return(serve, crawl, redis):
    site = serve(tree(150, pause=0.1))
    doomed, survivor = workers(crawl, site, redis.url)
    wait_for(lambda: len(doomed.pages) > 10)
    doomed.kill()
    assert len({*doomed.pages, *survivor.wait().pages}) == 150


def test_a_slow_download_keeps_its_lease(serve, crawl, redis):
    site = serve(lambda visit: time.sleep(3 * (visit.number == 1)) or tree(7)(visit))
    assert len(pages_of(workers(crawl, site, redis.url, lease=1))) == len(site.visits) == 7


def restart(server):
    server.kill()
    time.sleep(3)  # longer than a lease
    server.start()


def fill(server):
    server.client.config_set("maxmemory", 1)
    time.sleep(3)
    server.client.config_set("maxmemory", 0)


@pytest.mark.parametrize(
    ("trouble", "alerts"),
    [(restart, 1), (fill, 1), (lambda server: server.client.script_flush(), 0)],
    ids=["restart", "out of memory", "script flush"],
)
@pytest.mark.slow(runs=1)
def test_trouble_with_redis_loses_nothing(serve, crawl, redis_servers, trouble, alerts):
    server, site = redis_servers.start("appendonly yes"), serve(tree(200, pause=0.1))
    team = workers(crawl, site, server.url)
    wait_for(lambda: all(one.pages for one in team))
    trouble(server)
    assert len(pages_of(team)) == len(site.visits) == 200
    assert all(one.log.count("The crawl waits for it") == alerts for one in team)


def test_writes_that_redis_lost_are_sent_again(serve, crawl, redis):
    site = serve(tree(200, pause=0.05))
    team = workers(crawl, site, redis.url, 1)
    wait_for(lambda: len(site.visits) > 20)
    redis.client.save()
    wait_for(lambda: len(site.visits) > 100)
    redis.kill()
    redis.start()
    assert len(pages_of(team)) == 200


def test_redis_that_comes_back_empty_is_reported_loudly(serve, crawl, redis):
    site = serve(tree(300, pause=0.05))
    (worker,) = workers(crawl, site, redis.url, 1)
    wait_for(lambda: len(site.visits) > 10)
    redis.client.flushall()
    assert worker.wait(clean=False).stats["finish_reason"] == "smartdedup_store_failed"
    assert "CRITICAL" in worker.log
    assert "NO LONGER HOLDS THIS JOB" in worker.log


@pytest.mark.parametrize("seen", ["exact", "bloom"])
@pytest.mark.slow(runs=1)
def test_a_cluster(serve, crawl, redis_servers, seen):
    (url, nodes), site = redis_servers.cluster(), serve(tree(120, pause=0.02))
    assert (
        len(pages_of(workers(crawl, site, url, seen=seen, rate="500/1s", burst=50)))
        == len(site.visits)
        == 120
    )
    assert all(node.client.keys("*:seen") for node in nodes)
    assert command_json("status", url)["seen"] == 120
    command("reset", url)
    assert not any(node.client.dbsize() for node in nodes)


def test_a_sentinel_failover(serve, crawl, redis_servers):
    (url, master, replica), site = redis_servers.sentinel(), serve(tree(150, pause=0.1))
    team = workers(crawl, site, url)
    wait_for(lambda: len(site.visits) > 30)
    master.kill()
    assert len(pages_of(team)) == 150
    assert replica.client.info("replication")["role"] == "master"


def test_tls_and_an_acl_user(serve, crawl, redis_servers, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "server.pem"
    )
    redis_servers.start(
        *(f"tls-port {port}", f"tls-cert-file {pem}", f"tls-key-file {pem}", "tls-auth-clients no"),
        "user bot on >p@ss ~smartdedup:* +@read +@write +@scripting +@connection +time +info",
    )
    url = f"rediss://bot:p%40ss@127.0.0.1:{port}?ssl_ca_certs={tmp_path / 'ca.pem'}"
    assert len(pages_of(workers(crawl, serve(tree(9)), url, 1))) == 9
    everything = {"recrawl": True, "rate": "99/1s", "site_quota": 99, "redis_prefix": "more"}
    assert len(crawl(serve(tree(9)).url("/p/1"), redis_url=url, **everything).pages) == 9


@pytest.mark.parametrize("is_up", [True, False])
def test_no_connection_is_a_clear_error_without_the_password(serve, crawl, redis_servers, is_up):
    port, site = (
        redis_servers.start("requirepass right").port if is_up else free_port(),
        serve(tree(1)),
    )
    done = crawl(
        site.url("/p/1"),
        redis_url=f"redis://:hunter2@127.0.0.1:{port}",
        clean=False,
        LOG_LEVEL="DEBUG",
    )
    assert f"cannot connect to Redis at redis://127.0.0.1:{port}" in done.log.splitlines()[-1]
    assert "hunter2" not in done.log
    assert not site.visits


def test_jobs_are_kept_apart(serve, crawl, redis):
    site = serve(tree(5))
    for prefix in ("a", "a:{b}*"):
        assert len(pages_of(workers(crawl, site, redis.url, 1, redis_prefix=prefix))) == 5
    assert "name one with --job" in command("status", redis.url, status=2).err
    assert "Its jobs are: a, a:{b}*" in command("reset", redis.url, "--job", "nope", status=2).err
    command("reset", redis.url, "--job", "a")
    assert command_json("status", redis.url)["seen"] == 5


def test_a_newer_format_is_refused(serve, crawl, redis):
    redis.client.set("smartdedup:follow:job", json.dumps({"format": FORMAT + 1}))
    assert "upgrade" in crawl(serve(tree(1)).url("/p/1"), redis_url=redis.url, clean=False).log


class Fed(RedisSpider):
    name = "fed"
    request_options = {}
    parse, item, targets = Follow.parse, Follow.item, Follow.targets


@pytest.mark.engine
def test_a_redis_spider(serve, crawl, redis):
    redis.client.rpush("fed:start_urls", json.dumps({"url": serve(tree(20)).url("/p/1")}))
    done = crawl(
        [],
        "stores.test_redis.Fed",
        redis_url=redis.url,
        REDIS_URL=redis.url,
        MAX_IDLE_TIME_BEFORE_CLOSE=2,
    )
    assert len(set(done.pages)) == 20


@pytest.mark.parametrize("scheduler", [THEIRS, {}], ids=["their scheduler", "ours"])
def test_a_scrapy_redis_crawl_is_taken_over(serve, crawl, redis, scheduler):
    site = serve(tree(100))
    common = {"arguments": FILTERED, "REDIS_URL": redis.url}
    theirs = {"DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter", **THEIRS, **STOCK}
    crawl(site.url("/p/1"), CLOSESPIDER_PAGECOUNT=20, clean=False, **common, **theirs)
    assert 20 <= len(site.visits) < 100
    crawl(site.url("/p/1"), **common, **(scheduler or {"redis_url": redis.url}))
    assert len(site.hits) == len(site.visits) == 100


def test_their_scheduler_without_persistence_starts_afresh(serve, crawl, redis):
    site = serve(tree(9))
    options = {
        **THEIRS,
        "SCHEDULER_PERSIST": False,
        "REDIS_PORT": redis.port,
        "REDIS_HOST": "127.0.0.1",
    }
    for _ in range(2):
        assert len(crawl(site.url("/p/1"), arguments=FILTERED, **options).pages) == 9


def test_a_write_that_redis_can_never_do_stops_the_crawl(serve, crawl, redis):
    site = serve(tree(300, pause=0.05))
    (worker,) = workers(crawl, site, redis.url, 1, seen="bloom")
    wait_for(lambda: len(site.visits) > 5)
    redis.client.hset("smartdedup:follow:{s0}:meta", "seen", 127_000_000)
    assert worker.wait(clean=False).stats["finish_reason"] == "smartdedup_store_failed"
    assert "higher SMART_DEDUP_BLOOM_CAPACITY" in worker.log


def test_a_large_bloom_filter_gets_the_shards_it_needs(crawl, redis):
    crawl([], redis_url=redis.url, seen="bloom", bloom_capacity=10**9)
    assert json.loads(redis.client.get("smartdedup:follow:job"))["shards"] == 15


def test_another_dupefilter_that_fails_loses_no_link(serve, crawl, redis_servers):
    ours, theirs, site = redis_servers.start(), redis_servers.start(), serve(tree(100, pause=0.05))
    other = {"DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter", "REDIS_URL": theirs.url}
    (worker,) = workers(crawl, site, ours.url, 1, **other)
    wait_for(lambda: worker.pages)
    theirs.client.config_set("maxmemory", 1)
    wait_for(lambda: "stand in for it" in worker.log)
    theirs.client.config_set("maxmemory", 0)
    assert len(set(worker.wait(clean=False).pages)) == 100


def test_seeds_are_read_while_another_site_waits(serve, crawl, redis):
    site = serve(tree(5))
    options = {"redis_url": redis.url, "REDIS_URL": redis.url, "rate": {"slow.test": "1/h"}}
    crawl.start([], "stores.test_redis.Fed", **options)
    for host, visits in (("slow.test", 1), ("free.test", 6)):
        redis.client.rpush("fed:start_urls", json.dumps({"url": site.url("/p/1", host)}))
        wait_for(lambda visits=visits: len(site.visits) >= visits)


def test_workers_that_start_together_take_over_each_request_once(serve, crawl, redis):
    site = serve(lambda _: "")
    queued = [pickle.dumps(Request(site.url(f"/p/{n}")).to_dict()) for n in range(300)]
    redis.client.rpush("follow:requests", *queued)
    pages_of([crawl.start([], redis_url=redis.url, mode="simple") for _ in range(2)])
    assert len(site.hits) == len(site.visits) == 300


def test_a_worker_that_starts_against_a_full_redis_waits(serve, crawl, redis):
    site = serve(tree(30))
    crawl(site.url("/p/1"), arguments=FILTERED, redis_url=redis.url, site_quota=5)
    redis.client.config_set("maxmemory", 1)
    (worker,) = workers(crawl, site, redis.url, 1)
    wait_for(lambda: "it is full, so raise its maxmemory. The crawl waits" in worker.log)
    redis.client.config_set("maxmemory", 0)
    assert len(worker.wait().pages) == 25


def test_a_redis_that_evicts_is_refused_and_an_eviction_stops_the_crawl(serve, crawl, redis):
    site = serve(tree(300, pause=0.05))
    (worker,) = workers(crawl, site, redis.url, 1)
    wait_for(lambda: worker.pages)
    redis.client.config_set("maxmemory-policy", "allkeys-random")
    redis.client.config_set("maxmemory", 1)
    wait_for(lambda: not redis.client.dbsize())
    redis.client.config_set("maxmemory", "100mb")
    assert worker.wait(clean=False).stats["finish_reason"] == "smartdedup_store_failed"
    assert "`maxmemory-policy noeviction`" in worker.log
    refused = crawl(site.url("/p/1"), redis_url=redis.url, clean=False)
    assert "set its maxmemory-policy to noeviction" in refused.log.splitlines()[-1]


def test_a_redis_that_evicts_only_keys_that_expire_is_refused_too(serve, crawl, redis_servers):
    server = redis_servers.start("maxmemory 100mb", "maxmemory-policy volatile-lru")
    refused = crawl(serve(tree(1)).url("/p/1"), redis_url=server.url, clean=False)
    assert "set its maxmemory-policy to noeviction" in refused.log.splitlines()[-1]
