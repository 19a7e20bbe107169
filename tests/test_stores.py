"""One behaviour suite, for every store."""

import random
import time
from contextlib import closing

import pytest

from scrapy_smartdedup._content.ledger import Ledger
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._settings.values import Rate
from scrapy_smartdedup._sites.funnel import throttle
from scrapy_smartdedup._stores import learners
from scrapy_smartdedup._stores.base import Entry
from scrapy_smartdedup._stores.folder import FolderStore
from scrapy_smartdedup._stores.labels import Orders
from scrapy_smartdedup._stores.memory import MemoryStore
from scrapy_smartdedup._stores.opening import redis_link
from scrapy_smartdedup._stores.redis_store import RedisStore
from scrapy_smartdedup._stores.shape import shape_of
from scrapy_smartdedup._text.facts import fact

LASTING = pytest.mark.parametrize("open_store", ["folder", "redis", "sharded"], indirect=True)


@pytest.fixture(params=["memory", "folder", "redis", "sharded"])
def open_store(request, tmp_path):
    url = request.getfixturevalue("redis").url if request.param in ("redis", "sharded") else None

    def open_it(**settings):
        shape = shape_of(Config(**settings))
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
        assert [queue.push(entry, if_new=True) for entry in [*entries, entries[0]]] == [
            True
        ] * 6 + [False]
        queue.move(entries[5], "p a")
        assert queue.lanes() == {"q a": 5, "p a": 1}
        assert [entry.order for entry in queue.scan("p a")] == [entries[5].order]
        taken = list(iter(lambda: queue.take("q a"), None))
        assert taken == [entries[at] for at in (2, 0, 1, 4, 3)]
        queue.finish(taken[0])
        queue.move(taken[1], "q a")
        assert (queue.leased(), queue.lanes("q")) == (3, {"q a": 1})


@LASTING
@pytest.mark.parametrize("seen", ["exact", "bloom"])
def test_state_and_unfinished_work_come_back(open_store, seen):
    entry = Entry("q a", b"order" + keys(1, seed=9)[0], "", b"data")
    with open_store(seen=seen) as store:
        for key in keys(1200):
            store.seen.add(key)
        store.seen.save()
        store.frontier.push(entry)
        assert store.frontier.take("q a") == entry
        store.commit()
    with open_store(seen=seen) as store:
        assert all(key in store.seen for key in [*keys(1200), entry.key])
        deadline = time.monotonic() + 20
        while not store.frontier.lanes("q"):
            assert not store.frontier.is_idle() or store.frontier.lanes("q")
            assert time.monotonic() < deadline
        assert store.frontier.take("q a") == entry


@LASTING
def test_what_was_learned_survives_compaction_and_eviction(open_store, monkeypatch):
    monkeypatch.setattr(learners, "_COMPACT_ABOVE", 0)
    with open_store() as store:
        first, second = (
            learners.Learners(lambda _: Ledger(journalled=True), store.journal, limit=1)
            for _ in "12"
        )
        for n in range(200):
            for sites in (first, second):
                sites["a"].step("dry", "/x", 1)
                sites["a"].learn(fact(b"%d" % n))
                sites["b" if n % 50 == 0 else "a"].step("note", "n", n)
                sites.sync()
        assert len(store.journal.exchange("a", 0, None)) < 200
        behind = first["a"]
        first.sync()
        assert behind.record("/x").tried == 400
        fresh = learners.Learners(lambda _: Ledger(), store.journal)["a"]
        assert (fresh.record("/x").tried, len(fresh.facts), fresh.notes["n"]) == (400, 200, 199)


@pytest.mark.parametrize("open_store", ["redis"], indirect=True)
def test_a_late_heartbeat_does_not_take_back_what_was_returned(open_store):
    entry = Entry("q a", b"order" + keys(1)[0], "", b"data")
    with open_store() as store:
        store.frontier.push(entry)
        store.frontier.move(store.frontier.take("q a"), "q a")
        store.frontier._run("beat", 0, 1, 30, b"q a\0" + entry.order)
        assert store.frontier.take("q a") == entry


def test_without_a_journal_a_forgotten_site_is_untried_again():
    sites = learners.Learners(lambda _: Ledger(), None, limit=1)
    sites["a"].step("dry", "/x", 99)
    sites["b"].step("dry", "/x", 99)
    sites.sync()
    assert (sites.forgotten, sites["a"].record("/x").streak) == (1, 0)


def test_the_funnel_answers_as_redis_cell_does(open_store):
    with open_store() as store:
        answers = [throttle(store.board, "{k} :", Rate(1, 100), burst=2) for _ in range(4)]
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
        board = store.board
        assert [board.charge("a", token, 2) for token in (b"1", b"1", b"2", b"3", b"2")] == [
            1,
            1,
            2,
            None,
            2,
        ]
        assert [board.post("t", "a", value, if_new=True) for value in "xy"] == [True, False]
        board.post("t", "brief", "", 0.01)
        time.sleep(0.03)
        assert board.posts("t") == {"a": ("x", None)}
        assert [board.remove("t", "a") for _ in "12"] == [True, False]
        board.tally("h", {"a": 1, "b": 5}, 60)
        assert board.tally("h", {"a": 9}, 60) == {"a": 10}
        assert board.top("h", 1) == {"a": 10}
