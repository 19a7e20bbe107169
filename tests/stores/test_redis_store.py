"""The Redis store alone, while replies are lost and keys are evicted."""

import json
from contextlib import closing

import pytest
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError
from redis.retry import Retry
from support.redis_servers import form_cluster

from scrapy_smartdedup._errors import StoreDown, StoreEmptied, StoreError
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores import upgrades
from scrapy_smartdedup._stores.base import Entry
from scrapy_smartdedup._stores.description import FORMAT, description_of
from scrapy_smartdedup._stores.opening import redis_link
from scrapy_smartdedup._stores.redis import store as redis_store


def opened(url, job="job", extra=None):
    return closing(redis_store.RedisStore(redis_link(url, job, extra), description_of(Config())))


def entry(n):
    return Entry("q a", b"order%8d" % n, "", b"data")


def every_step(store, n):
    """Each call that changes something, with what it must give if it works once."""
    queue, control = store.frontier, store.control
    yield lambda: store.seen.add(b"seen%4d" % n), True
    yield lambda: queue.push_if_new(entry(n)), True
    yield lambda: queue.push_if_new(entry(n)), False
    yield lambda: queue.push_if_new(entry(n + 100)), True
    yield lambda: queue._shard_of(entry(n).key).send({"q a": 1})[0], [entry(n)]
    yield lambda: queue.move_lane("q a", f"p {n}"), True
    yield lambda: store.journal.exchange(f"site{n}", 0, b"news"), [(1, b"news")]
    yield lambda: control.advance(f"site{n}", 100, 100)[0], True
    yield lambda: control.charge(f"site{n}", b"page", 1), 1
    yield lambda: control.post("table", "name", "", if_new=True), True
    yield lambda: control.remove("table", "name"), True
    yield lambda: control.tally(f"hour{n}", {"site": 3}, None), {"site": 3}


@pytest.mark.parametrize("is_cluster", [False, True], ids=["a client that retries", "Cluster"])
def test_a_call_that_the_client_repeats_works_once(redis_servers, is_cluster):
    server = redis_servers.start(*["cluster-enabled yes"] * is_cluster)
    proxy = redis_servers.proxy(server)
    url = proxy.url
    if is_cluster:
        server.client.config_set("cluster-announce-port", proxy.port)
        form_cluster([server])
        url = url.replace("redis:", "redis+cluster:")
    with opened(
        url, extra={"retry": Retry(NoBackoff(), 1), "retry_on_error": [ConnectionError]}
    ) as store:
        for call, _ in every_step(store, 0):  # loads the scripts
            call()
        for lost, (call, expected) in enumerate(every_step(store, 1), 1):
            proxy.lose_reply_to = b"EVALSHA"
            assert (call(), proxy.replies_lost) == (expected, lost)
        assert (store.frontier.lanes(), store.frontier.leased()) == ({"p 0": 1, "p 1": 1}, 2)


def test_a_journal_entry_that_we_send_again_is_appended_once(redis_servers):
    proxy = redis_servers.proxy(redis_servers.start())
    with opened(proxy.url) as store, opened(proxy.url) as other:
        store.journal.exchange("site", 0, None)
        proxy.lose_reply_to = b"news"
        with pytest.raises(StoreDown):
            store.journal.exchange("site", 0, b"news")
        assert other.journal.exchange("site", 0, b"news") == [(1, b"news"), (2, b"news")]
        store.redis._retry_at = 0
        assert store.journal.exchange("site", 0, b"news") == [(1, b"news")]


def test_a_late_renewal_does_not_take_back_what_was_returned(redis):
    with opened(redis.url) as store:
        queue = store.frontier
        queue.push_if_new(entry(0))
        queue.move(queue.take("q a"), "q a")
        shard = queue._shard_of(entry(0).key)
        shard.in_hand.add(b"q a\0" + entry(0).order)
        shard.renew(1)
        shard.in_hand.clear()
        assert (queue.leased(), queue.take("q a")) == (0, entry(0))


@pytest.mark.parametrize(
    "lost", ["meta", "seen", "queue", "items", "leases", "queue items leases", "job"]
)
def test_an_evicted_key_is_noticed(redis, lost):
    with opened(redis.url) as store:
        for n in range(3):
            store.frontier.push_if_new(entry(n))
        store.frontier.take("q a")
        for name in lost.split():
            assert redis.client.delete(f"smartdedup:job:{'{s0}:' * (name != 'job')}{name}")
        if lost != "job":  # which only a worker that starts needs
            with pytest.raises(StoreEmptied, match="noeviction"):
                store.frontier.push_if_new(entry(9))
    with pytest.raises(StoreEmptied, match="noeviction"):
        opened(redis.url)


def test_a_job_opens_on_a_full_redis(redis):
    with opened(redis.url) as store:
        store.frontier.push_if_new(entry(0))
    redis.client.config_set("maxmemory", 1)
    with opened(redis.url) as store:
        assert store.frontier.lanes() == {"q a": 1}
    with pytest.raises(StoreError, match="it is full, so raise its maxmemory"):
        opened(redis.url, "a new job")


def test_a_job_is_not_upgraded_under_workers_of_the_earlier_format(redis_servers, monkeypatch):
    server = redis_servers.start()
    with opened(server.url, "adaptive") as store:
        server.client.set("smartdedup:adaptive:job", json.dumps({**store.shape, "format": 1}))

    def stored_format():
        return json.loads(server.client.get("smartdedup:adaptive:job"))["format"]

    monkeypatch.setattr(upgrades, "_OLD_WORKER_SECONDS", 0)
    server.client.hset("smartdedup:adaptive:posts:{workers}", "host 1", "")
    with pytest.raises(StoreError, match="workers of an earlier release"):
        opened(server.url, "adaptive")
    assert stored_format() == 1
    server.client.delete("smartdedup:adaptive:posts:{workers}")
    with opened(server.url, "adaptive"):
        assert stored_format() == FORMAT
