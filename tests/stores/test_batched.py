"""The Redis queue as a crawl uses it: nothing waits, and the answers come later."""

import queue
import random
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from functools import partial

import pytest

from scrapy_smartdedup._errors import StoreDown
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores import site_cache
from scrapy_smartdedup._stores.background import Background
from scrapy_smartdedup._stores.base import Entry
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.opening import look_in, redis_link
from scrapy_smartdedup._stores.redis.store import RedisStore
from scrapy_smartdedup._urls.keys import key_of


class Workers(ExitStack):
    """Stores that share the test's thread, as a crawl's parts share the reactor's."""

    def __init__(self, url):
        super().__init__()
        self._url = url
        self._calls = queue.SimpleQueue()
        self._stores = []

    def start(self, shards=1, ahead=50):
        link, background = redis_link(self._url, "job"), Background(self._calls.put)
        store = RedisStore(link, description_of(Config()), shards, 30, ahead, background)
        background.start()
        self._stores.append(self.enter_context(closing(store)))
        return store

    def run_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            try:
                self._calls.get(timeout=0.02)()
            except queue.Empty:
                for store in self._stores:
                    store.frontier.poll()

    def take(self, frontier, lane):
        self.run_until(lambda: frontier.is_at_hand(lane))
        return frontier.take(lane)


@pytest.fixture
def workers(redis):
    with Workers(redis.url) as made:
        yield made


def entry(n, lane="q a"):
    return Entry(lane, b"%8d" % n + key_of(str(n)), "", b"data")


def scripts_run(redis):
    return redis.client.info("commandstats")["cmdstat_evalsha"]["calls"]


def test_the_links_of_a_page_go_in_one_call(workers, redis):
    frontier, answers = workers.start().frontier, []
    frontier.offer(entry(3), answers.append)
    workers.run_until(lambda: answers)
    before = scripts_run(redis)
    for n in range(100):
        frontier.offer(entry(n), answers.append)
    workers.run_until(lambda: len(answers) == 101)
    assert answers[1:] == [n != 3 for n in range(100)]
    assert scripts_run(redis) - before < 10  # with the looks of a slow test


@pytest.mark.parametrize("shards", [1, 4])
def test_entries_are_leased_ahead_and_given_back(workers, redis, shards):
    store = workers.start(shards)
    for n in range(300):
        store.frontier.push(entry(n))
    taken = {workers.take(store.frontier, "q a") for _ in range(100)}
    workers.run_until(lambda: store.frontier.is_at_hand("q a"))
    with closing(look_in(redis.url)) as job:
        assert len(taken) == 100 < job.frontier.leased() <= 100 + 51
        assert store.frontier.waiting("q") == 200
        workers.run_until(lambda: job.frontier.leased() == 100)  # unused for a second
        workers.take(store.frontier, "q a")
        store.frontier.stop_leasing()
        store.commit()
        assert (job.frontier.leased(), job.frontier.waiting()) == (101, 199)


def test_with_nothing_ahead_the_order_is_exact(workers):
    frontier = workers.start(shards=4, ahead=0).frontier
    for n in random.Random(0).sample(range(30), 30):
        frontier.push(entry(n))
    assert [workers.take(frontier, "q a") for _ in range(31)] == [*map(entry, range(30)), None]


def test_a_request_and_its_journal_entry_wait_for_its_links(workers, redis):
    store, rows = workers.start(shards=2), []
    link, page = (
        next(one for one in map(entry, range(99)) if store.redis.shard_of(one.key) == shard)
        for shard in (0, 1)
    )
    store.frontier.push(page)
    workers.take(store.frontier, "q a")
    rules = ["~smartdedup:job:{s1}*", "~smartdedup:job:journal*", "~smartdedup:job:topics"]
    redis.client.execute_command("ACL SETUSER default resetkeys", *rules)
    store.frontier.push(link)
    store.frontier.finish(page)
    store.journal.exchange_soon("site", 0, b"news", rows.append)
    workers.run_until(lambda: store.background.errors)
    store.background.wait_while()
    assert (rows, redis.client.zcard("smartdedup:job:{s1}:leases")) == ([], 1)
    redis.client.execute_command("ACL SETUSER default allkeys")
    workers.run_until(lambda: rows)
    assert (store.frontier.lanes(), store.frontier.leased()) == ({"q a": 1}, 0)
    assert all(isinstance(error, StoreDown) for error in store.background.errors)


def test_a_worker_hears_of_the_lanes_of_others(workers):
    first, second, heard = workers.start().frontier, workers.start().frontier, set()

    def has_heard_all():
        heard.update(news.changed if (news := second.take_news()) else ())
        return len(heard) == 350

    for n in range(350):
        first.push(entry(n, f"q {n}"))
    workers.run_until(has_heard_all)
    taken = workers.take(first, "q 7")
    workers.run_until(lambda: second.head("q 7") is None)
    assert not second.is_idle()
    first.finish(taken)
    workers.run_until(second.is_idle)


@pytest.mark.parametrize("shards", [1, 4])
def test_parked_entries_come_back_without_a_wait(workers, shards):
    frontier = workers.start(shards).frontier
    for n in range(900):
        frontier.push(entry(n, "p a"))
    assert frontier.lanes("p") == {"p a": 900}
    for _ in range(20):
        frontier.move_sample("p a", "q samples")
    frontier.move_lane("p a", "q a")
    assert frontier.is_moving
    workers.run_until(lambda: not frontier.is_moving and frontier.head("q a"))
    assert frontier.lanes() == {"q samples": 20, "q a": 880}
    assert max(frontier.scan("q samples")).order > entry(300).order


@pytest.mark.parametrize("others", [10, 900])
def test_the_lanes_of_some_sites_are_listed_without_a_wait(workers, others):
    frontier, answers = workers.start().frontier, []
    lanes = ["p a 1", "p a 1", "p a:80 2", "p z 1", *(f"p m{n} 1" for n in range(others))]
    for n, lane in enumerate(lanes):
        frontier.push(entry(n, lane))
    frontier.lanes_soon(["p a", "p z"], answers.append)
    workers.run_until(lambda: answers)
    assert answers[0].items() >= {"p a 1": 2, "p a:80 2": 1, "p z 1": 1}.items()
    assert len(answers[0]) < 20


@pytest.mark.parametrize("shards", [1, 3])
def test_each_entry_is_given_out_once_though_replies_are_lost(redis_servers, shards):
    proxy, pick = redis_servers.proxy(redis_servers.start()), random.Random(shards)
    given, answers, lanes = Counter(), Counter(), ["q a", "q b", "q c"]

    def step():
        frontier, lane = pick.choice(frontiers), pick.choice(lanes)
        if frontier.is_at_hand(lane) and (taken := frontier.take(lane)):
            if pick.random() < 0.1:
                return frontier.move(taken, pick.choice(lanes))
            given[n := int(taken.order[:8])] += 1
            for link in (2 * n, 2 * n + 1, n // 2 + 1):
                if link < 200:
                    frontier.offer(
                        entry(link, pick.choice(lanes)), lambda is_new: answers.update([is_new])
                    )
            frontier.finish(taken)
            if n == 40:
                proxy.lose_reply_to = b"push_new"
        return len(given) == 199 and all(one.is_idle() for one in frontiers)

    with Workers(proxy.url) as workers:
        frontiers = [workers.start(shards).frontier for _ in range(2)]
        frontiers[0].push_if_new(entry(1))
        workers.run_until(step)
    assert (set(given.values()), answers[True], proxy.replies_lost) == ({1}, 198, 1)


class Tally:
    """The least that a site can learn: a number."""

    size = 0

    def __init__(self, _site):
        self.total = self._new = 0

    def add(self):
        self.total += 1
        self._new += 1

    def drain(self):
        new, self._new = self._new, 0
        return b"+%d" % new if new else None

    def absorb(self, entry):
        self.total = int(entry) + self.total * entry.startswith(b"+")

    def snapshot(self):
        return b"%d" % self.total


def test_what_is_learned_during_an_exchange_is_counted_once(workers, monkeypatch):
    monkeypatch.setattr(site_cache, "_COMPACT_ABOVE", 40)
    stores, pick = [workers.start() for _ in range(2)], random.Random(0)
    caches = [site_cache.SiteCache(Tally, store.journal) for store in stores]
    for _ in range(300):
        pick.choice(caches)["site"].add()
        pick.choice(caches).sync()
        with suppress(queue.Empty):
            workers._calls.get(timeout=0.002)()

    def are_in_step():
        totals = [sites["site"].total for sites in caches]
        for sites in caches:
            sites.sync()
        return totals == [300, 300]

    workers.run_until(are_in_step)
    later = workers.start().journal
    assert site_cache.SiteCache(Tally, later)["site"].total == 300
    assert later.exchange("site", 0, None)[0][1].startswith(b"S")


def test_a_request_is_finished_only_after_what_an_exact_cache_learned(workers, redis):
    store, pick = workers.start(), random.Random(0)
    sites = site_cache.SiteCache(Tally, store.journal, is_exact=True)
    for n in range(60):
        store.frontier.push(entry(n))
    store.commit()
    with closing(look_in(redis.url)) as job:

        def finished():
            count = 60 - redis.client.hlen("smartdedup:job:{s0}:items")
            stored = site_cache.SiteCache(Tally, job.journal)
            assert stored["a"].total + stored["b"].total >= count
            return count

        for _ in range(60):
            taken = workers.take(store.frontier, "q a")
            sites[pick.choice("ab")].add()
            sites.when_synced(partial(store.frontier.finish, taken))
            workers.run_until(lambda: finished() >= 0 and pick.random() < 0.5)
        workers.run_until(lambda: finished() == 60)
        sites["a"].add()
        sites.compact("a")
        sites.sync_now()
        assert [row[:1] for _, row in job.journal.exchange("a", 0, None)] == [b"S"]
        assert site_cache.SiteCache(Tally, job.journal)["a"].total == sites["a"].total
    redis.kill()
    for _ in range(2):
        with pytest.raises(StoreDown):
            sites["c"]
