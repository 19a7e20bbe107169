"""What is learned lasts, and stays within its limits."""

import zlib

import pytest
from support.sites import page, prose

from adaptive import small_sites
from adaptive.frugal import simulate
from scrapy_smartdedup._learner import ledger
from scrapy_smartdedup._learner.rules.requests import learner_for
from scrapy_smartdedup._scrapy.crawl import crawl_of
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.base import CHANGES
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.sqlite.store import FolderStore


def ledger_of(crawler):
    return crawl_of(crawler).context.shared(learner_for).sites["a.test"].ledger


def store_entry(folder, topic, entry):
    store = FolderStore(folder, description_of(Config()))
    store.journal.exchange(topic, 0, CHANGES + zlib.compress(entry))
    store.commit()
    store.close()


@pytest.mark.slow(runs=0)
def test_a_finished_job_that_is_run_again_fetches_nothing(tmp_path):
    app = small_sites.a_random_column().app
    first = simulate(app, JOBDIR=str(tmp_path))
    second = simulate(app, JOBDIR=str(tmp_path))
    assert second.requests == []
    assert second.stats["smartdedup/parked"] == first.stats["smartdedup/parked"] > 0


@pytest.mark.slow(runs=0)
def test_but_goes_on_with_a_larger_allowance(tmp_path):
    app = small_sites.a_diff_of_any_two_revisions().app
    first = simulate(app, JOBDIR=str(tmp_path))
    second = simulate(app, JOBDIR=str(tmp_path), allowance=1000)
    assert len(second.pages) > 300
    assert not first.targets & second.targets


def test_a_resumed_job_knows_the_ignored_parts(tmp_path):
    simulate(small_sites.fresh_tokens().app, JOBDIR=str(tmp_path))
    again = simulate(lambda _: page("", ["/item/1?qz=1"]), start="/new", JOBDIR=str(tmp_path))
    assert again.pages == ["/new"]


def test_a_snapshot_stands_for_all_entries():
    def compare(crawler):
        learned, restored = ledger_of(crawler), ledger.Ledger()
        restored.absorb(learned.snapshot())
        return [
            (dict(one.records), dict(one.notes), len(one.facts), len(one.urls))
            for one in (learned, restored)
        ]

    learned, restored = simulate(small_sites.a_generated_maze().app, report=compare).report
    assert restored == learned


def test_an_entry_of_a_later_version_is_refused_by_name(tmp_path):
    store_entry(tmp_path, ledger.TOPIC + "a.test", b'[99, "", "", []]')
    crawl = simulate(lambda _: page("", ["/a"]), JOBDIR=str(tmp_path))
    assert not crawl.ended
    assert "version 99" in crawl.log


def test_a_stopped_job_goes_on(tmp_path):
    def app(visit):
        at = visit.number or 0
        return page(prose(at), [f"/p/{at + 1}"] * (at < 80))

    assert "/p/80" not in simulate(app, JOBDIR=str(tmp_path), budget=60).targets
    assert "/p/80" in simulate(app, JOBDIR=str(tmp_path)).targets


@pytest.mark.parametrize("limit", ["MAX_FACTS", "MAX_URLS", "MAX_RECORDS", "MAX_NOTES"])
@pytest.mark.slow(runs=1)
def test_past_a_limit_on_memory_nothing_is_lost(monkeypatch, limit):
    monkeypatch.setattr(ledger, limit, 4)
    site = small_sites.reply_links()
    crawl = simulate(site.app, report=lambda one: len(getattr(ledger_of(one), limit[4:].lower())))
    assert site.lost(crawl.targets) == []
    assert crawl.report < 200
