"""What the protocols promise, asked of every store."""

import random
import time
from collections import Counter
from contextlib import closing, nullcontext

import pytest

from scrapy_smartdedup._errors import StoreError
from scrapy_smartdedup._learner.ledger import Ledger, url_key
from scrapy_smartdedup._limits.funnel import throttle
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._settings.values import Rate
from scrapy_smartdedup._stores import site_cache
from scrapy_smartdedup._stores.base import Entry
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.labels import Orders
from scrapy_smartdedup._stores.memory import MemoryStore
from scrapy_smartdedup._stores.opening import redis_link
from scrapy_smartdedup._stores.redis.store import RedisStore
from scrapy_smartdedup._stores.sqlite.store import FolderStore

LASTING = pytest.mark.parametrize("open_store", ["folder", "redis", "sharded"], indirect=True)


@pytest.fixture(params=["memory", "folder", "redis", "sharded"])
def open_store(request, tmp_path):
    url = request.getfixturevalue("redis").url if request.param in ("redis", "sharded") else None

    def open_it(**settings):
        shape = description_of(Config(**settings))
        if url:
            shards = 4 if request.param == "sharded" else None
            return closing(RedisStore(redis_link(url, "job"), shape, shards, lease=0.5))
        return closing(
            FolderStore(tmp_path, shape) if request.param == "folder" else MemoryStore(shape)
        )

    return open_it


def keys(count, seed=0):
    pick = random.Random(seed)
    return [pick.randbytes(8) for _ in range(count)]


def test_seen_is_exact(open_store):
    with open_store() as store:
        assert all(store.seen.add(key) for key in keys(1500))
        assert not any(store.seen.add(key) for key in keys(1500))
        assert not any(key in store.seen for key in keys(200, seed=1))
        assert len(store.seen) == 1500


def test_seen_can_expire(open_store):
    with open_store() as store:
        old, new = keys(2)
        store.seen.add(old)
        assert [store.seen.add(key, 60) for key in (old, old, new, new)] == [True, False] * 2
        time.sleep(0.06)
        assert store.seen.add(new, 0.05)
        assert not store.seen.add(new)


def test_bloom_grows_and_holds_its_rate(open_store):
    with open_store(seen="bloom", bloom_capacity=200, bloom_error_rate=0.02) as store:
        assert not store.seen.has_grown
        lost = sum(not store.seen.add(key) for key in keys(1500))
        assert store.seen.has_grown
        assert all(key in store.seen for key in keys(300))
        assert lost + sum(key in store.seen for key in keys(1500, seed=1)) <= 0.02 * 3000


def test_the_frontier(open_store):
    orders = Orders()
    entries = [
        Entry("q a", orders.next(priority, 0, key, fifo=True), "é", b"\0data")
        for key, priority in zip(keys(6), [0, 0, 5, -5, 0, 0], strict=True)
    ]
    with open_store() as store:
        queue = store.frontier
        assert [queue.push_if_new(entry) for entry in [*entries, entries[0]]] == [True] * 6 + [
            False
        ]
        queue.move(entries[5], "p a")
        assert queue.lanes() == {"q a": 5, "p a": 1}
        assert [entry.order for entry in queue.scan("p a")] == [entries[5].order]
        taken = list(iter(lambda: queue.take("q a"), None))
        assert taken == [entries[at] for at in (2, 0, 1, 4, 3)]
        queue.finish(taken[0])
        queue.move(taken[1], "q a")
        assert (queue.leased(), queue.lanes("q")) == (3, {"q a": 1})


def entries_in(lane, count, seed=0):
    return [Entry(lane, b"order" + key, key.hex(), b"data") for key in keys(count, seed)]


def test_an_entry_can_be_queued_without_marking_its_key(open_store):
    (entry,) = entries_in("q a", 1)
    with open_store() as store:
        store.frontier.push(entry)
        assert (entry.key in store.seen, store.frontier.take("q a")) == (False, entry)


@pytest.mark.parametrize("seen", ["exact", "bloom"])
def test_a_lane_is_dropped_and_all_requests_are_cleared(open_store, seen):
    dropped, kept = entries_in("u a", 500), entries_in("u a b", 2, seed=1)
    with open_store(seen=seen) as store:
        queue = store.frontier
        for entry in [*dropped, *kept]:
            queue.push_if_new(entry)
        queue.drop_lane("u a")
        assert (queue.lanes(), dropped[0].key in store.seen) == ({"u a b": 2}, True)
        queue.take("u a b")
        store.seen.save()
        store.control.post("t", "a", "x")
        store.clear_requests()
        assert (queue.lanes(), queue.leased(), len(store.seen)) == ({}, 0, 0)
        assert queue.push_if_new(dropped[0])
        assert store.control.posts("t")
        store.commit()
    if store.is_durable:
        with open_store(seen=seen) as store:
            assert [entry.key in store.seen for entry in dropped[:2]] == [True, False]


def test_a_sample_is_uniform_and_goes_on_waiting(open_store):
    entries = entries_in("p a", 5)
    with open_store() as store:
        queue = store.frontier
        for entry in [*entries_in("p", 3, seed=1), *entries, *entries_in("p b", 3, seed=2)]:
            queue.push_if_new(entry)
        taken = queue.take("p a")
        drawn = Counter(queue.sample("p a")[:3] for _ in range(400))
        assert set(drawn) == {entry[:3] for entry in entries if entry != taken}
        assert min(drawn.values()) > 50  # of 100 expected: six standard deviations below
        assert queue.lanes("p a") == {"p a": 4}
        assert queue.sample("p c") is None


def test_lanes_are_listed_and_counted_by_prefix(open_store):
    sizes = {f"q {n}": 1 for n in range(900)} | {"p a": 2, "p a b": 3, "p é": 1, "f a": 4}
    with open_store() as store:
        queue = store.frontier
        for seed, (lane, size) in enumerate(sizes.items()):
            for entry in entries_in(lane, size, seed):
                queue.push_if_new(entry)
        assert queue.lanes() == sizes
        assert queue.lanes("p a") == {"p a": 2, "p a b": 3}
        counts = [queue.waiting(prefix) for prefix in ("", "q", "p", "p ", "p a ", "f", "h")]
        assert counts == [910, 900, 6, 6, 3, 4, 0]
        assert queue.head("p") is queue.take("p") is None


def test_a_lane_moves_whole_and_in_order(open_store):
    parked, queued = entries_in("p a", 700), entries_in("q a", 20, seed=1)
    with open_store() as store:
        queue = store.frontier
        for entry in [*parked, *queued]:
            queue.push_if_new(entry)
        taken = queue.take("p a")
        while not queue.move_lane("p a", "q a", limit=300):
            assert queue.waiting() == 719
        assert queue.move_lane("p nothing", "q a") and queue.move_lane("q a", "q a")
        assert (queue.lanes(), queue.leased()) == ({"q a": 719}, 1)
        moved = sorted(entry._replace(lane="q a") for entry in parked + queued if entry != taken)
        assert list(iter(lambda: queue.take("q a"), None)) == moved


@LASTING
@pytest.mark.parametrize("seen", ["exact", "bloom"])
def test_state_and_unfinished_work_come_back(open_store, seen):
    entry = Entry("q a", b"order" + keys(1, seed=9)[0], "", b"data")
    with open_store(seen=seen) as store:
        for key in keys(1200):
            store.seen.add(key)
        store.seen.save()
        store.frontier.push_if_new(entry)
        assert store.frontier.take("q a") == entry
        store.commit()
    with open_store(seen=seen) as store:
        assert all(key in store.seen for key in [*keys(1200), entry.key])
        deadline = time.monotonic() + 20
        while not store.frontier.lanes("q"):
            store.frontier.poll()
            assert time.monotonic() < deadline
        assert store.frontier.take("q a") == entry


@LASTING
def test_what_was_learned_survives_compaction_and_eviction(open_store, monkeypatch):
    monkeypatch.setattr(site_cache, "_COMPACT_ABOVE", 0)
    with open_store() as store, open_store() if store.is_shared else nullcontext(store) as other:
        first, second = (
            site_cache.SiteCache(lambda _: Ledger(journalled=True), worker.journal, limit=1)
            for worker in (store, other)
        )
        for n in range(200):
            for sites in (first, second):
                sites["a"].count("/x", tried=1)
                sites["a"].urls.put(url_key(str(n)), 1)
                sites["b" if n % 50 == 0 else "a"].note("n", n)
                sites.sync()
        assert len(store.journal.exchange("a", 0, None)) < 200
        behind = first["a"]
        first.sync()
        assert behind.record("/x").tried == 400
        fresh = site_cache.SiteCache(lambda _: Ledger(), store.journal)["a"]
        assert (fresh.record("/x").tried, len(fresh.urls), fresh.notes["n"]) == (400, 200, 199)


@LASTING
def test_the_journal(open_store):
    with open_store() as store:
        journal = store.journal
        assert journal.exchange("a {b}", 0, b"1 x") == [(1, b"1 x")]
        assert journal.exchange("a {b}", 1, b"1 x") == [(2, b"1 x")]
        assert journal.exchange("a {b}", 1, b"\0") == [(2, b"1 x"), (3, b"\0")]
        journal.compact("a {b}", 2, b"both")
        assert journal.exchange("a {b}", 0, None) == [(2, b"both"), (3, b"\0")]
        assert (journal.exchange("c", 0, None), journal.topics()) == ([], ["a {b}"])


@LASTING
def test_a_job_goes_between_adaptive_and_simple_only(open_store):
    for mode in ("adaptive", "simple", "adaptive"):
        with open_store(mode=mode) as store:
            assert store.shape["mode"] == mode
    with pytest.raises(StoreError, match="SMART_DEDUP_MODE giving 'adaptive', not 'smart'"):
        open_store(mode="smart")


def test_without_a_journal_a_forgotten_site_is_untried_again():
    sites = site_cache.SiteCache(lambda _: Ledger(), None, limit=1)
    sites["a"].count("/x", tried=99)
    sites["b"].count("/x", tried=99)
    sites.sync()
    assert (sites.forgotten, sites["a"].record("/x").tried) == (1, 0)


def test_the_funnel_answers_as_redis_cell_does(open_store):
    with open_store() as store:
        answers = [throttle(store.control, "{k} :", Rate(1, 100), burst=2) for _ in range(4)]
        assert [answer[:3] for answer in answers] == [
            (False, 3, 2),
            (False, 3, 1),
            (False, 3, 0),
            (True, 3, 0),
        ]
        assert answers[0].retry_after == -1
        assert answers[3][3:] == pytest.approx((100, 300), abs=10)


def test_charges_posts_and_tallies(open_store):
    with open_store() as store:
        control = store.control
        assert [control.charge("a", token, 2) for token in (b"1", b"1", b"2", b"3", b"2")] == [
            1,
            1,
            2,
            None,
            2,
        ]
        for token in (b"2", b"2", b"never charged"):
            control.refund("a", token)
        assert (control.charged("a"), control.charge("a", b"3", 2)) == (1, 2)
        assert [control.post("t", "a", value, if_new=True) for value in "xy"] == [True, False]
        control.post("t", "brief", "", 0.01)
        time.sleep(0.03)
        assert control.posts("t") == {"a": ("x", None)}
        assert [control.remove("t", "a") for _ in "12"] == [True, False]
        control.tally("h", {"a": 1, "b": 5}, 60)
        assert control.tally("h", {"a": 9}, 60) == {"a": 10}
        assert control.top("h", 1) == {"a": 10}


def test_large_tables_come_whole(open_store):
    counts = {f"site{n}": n for n in range(1, 2300)}
    with open_store() as store:
        control = store.control
        assert control.tally("h", counts, 60) == control.top("h", 10_000) == counts
        assert min(control.top("h", 1500).values()) == 800
        for name in list(counts)[:1200]:
            control.post("t", name, "x")
        assert len(control.posts("t")) == 1200
