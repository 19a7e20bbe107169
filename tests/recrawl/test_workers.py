"""Workers that start late, sleep too long, or are fed from Redis."""

import os
import signal
import time
from pathlib import Path

from scrapy_redis.spiders import RedisSpider
from support.shop import Shop
from support.sites import wait_for

from scrapy_smartdedup._scrapy.unstable.internals import sleep

from .test_daily import Daily, Products, delivered, still_there
from .test_items import InTwoPhases, prices, prices_of


def test_a_worker_that_starts_just_after_the_end_opens_no_round(serve, crawl, redis):
    daily = Daily(crawl, serve(Shop(5)), {"SMART_DEDUP_REDIS_URL": redis.url}, round_gap=None)
    daily()
    late = daily()
    assert daily.site.visits == []
    assert "late for it" in late.log
    assert "Round 1:" in late.log
    assert "Round 2:" in daily(full_round=True).log


def test_a_worker_that_slept_past_its_lease_writes_nothing(serve, crawl, redis):
    shop, frozen = Shop(12), []
    daily = Daily(crawl, serve(shop), {"SMART_DEDUP_REDIS_URL": redis.url}, lease=1)
    daily()

    def app(visit):
        reply = shop(visit)
        if visit.path == "/product/3" and not frozen:
            frozen.append(os.kill(sleeper.process.pid, signal.SIGSTOP))
        return reply

    shop.products[3].price += 1
    daily.site.app, sleeper = app, daily.start()
    wait_for(lambda: frozen)
    shop.products[3].price += 1
    assert "Round 2: 12 items" in daily().log
    os.kill(sleeper.process.pid, signal.SIGCONT)
    assert sleeper.wait().items == []
    assert prices(daily.table()) == prices_of(shop)
    assert delivered(daily()) == {}


class Lingering(InTwoPhases):
    """Hears late that it is idle, as on a busy machine."""

    async def start(self):
        async for request in super().start():
            yield request
        (Path.cwd() / "began").touch()
        await sleep(self.settings.getfloat("LINGER"))


def test_a_round_waits_until_every_spider_has_heard_that_it_is_idle(serve, crawl, redis):
    where = {"SMART_DEDUP_REDIS_URL": redis.url}
    daily = Daily(crawl, serve(Shop(2)), where, f"{__name__}.Lingering", round_gap=None)
    slow = daily.start(LINGER=4)
    wait_for((slow.folder / "began").exists)
    assert all("Round 1:" in one.log for one in (daily(), slow.wait()))


class Fed(RedisSpider, Products):
    name = "fed"
    parse = Products.parse


def test_each_seed_of_a_redis_spider_begins_a_round(serve, crawl, redis):
    shop = Shop(12)
    daily = Daily(crawl, serve(shop), {"SMART_DEDUP_REDIS_URL": redis.url}, f"{__name__}.Fed")
    redis.client.sadd("fed:dupefilter", "left by scrapy-redis")
    running = daily.start(REDIS_URL=redis.url)
    changes = {f"/product/{n}": "new" for n in shop.products}
    for number in (1, 2):
        redis.client.lpush("fed:start_urls", f'{{"url": "{daily.site.url()}"}}')
        wait_for(lambda n=number: '"ended"' in str(_round(redis, n)), 30)
        assert daily.changes() == changes
        time.sleep(0.3)
        last, changes = changes, shop.night(0.1, 0.1, 0.1)
    assert len(running.items) == 12 + len(still_there(last))


def _round(redis, number):
    return redis.client.hget("smartdedup:fed:posts:{rounds}", number)
