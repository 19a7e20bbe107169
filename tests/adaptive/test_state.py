"""What is learned lasts, is shared, and stays within its limits."""

import os
import subprocess
import sys
import zlib

import pytest
from support.sites import page, prose

from adaptive import small_sites
from adaptive.driver import Crawl
from adaptive.simulation import ORIGIN, answers_of, simulate
from scrapy_smartdedup._learner import ledger
from scrapy_smartdedup._errors import StoreError
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.base import CHANGES
from scrapy_smartdedup._stores.description import shape_of
from scrapy_smartdedup._stores.sqlite.store import FolderStore


@pytest.fixture
def journal(tmp_path):
    store = FolderStore(tmp_path, shape_of(Config()))
    yield store.journal
    store.close()


def test_another_worker_judges_parked_links_as_the_first_did(journal):
    first = simulate(small_sites.a_random_column().app, journal=journal)
    first.learner.sites.sync()
    second = Crawl(None, journal=journal).learner
    parked = [link for links in first.parked["a.test"].values() for link, _ in links]
    assert all(map(second.decide, parked))
    assert list(map(second.decide, parked)) == list(map(first.learner.decide, parked))
    assert second.noise_version("a.test") > 0


def test_and_knows_the_idle_parts(journal):
    simulate(small_sites.fresh_tokens().app, journal=journal).learner.sites.sync()
    second = Crawl(None, journal=journal)
    assert second.learner.identity(second.parse(ORIGIN + "/a?qz=1")).text == ORIGIN + "/a"


def test_a_snapshot_stands_for_all_entries():
    learned = simulate(small_sites.a_generated_maze().app).learner.sites["a.test"].ledger
    restored = ledger.Ledger()
    restored.absorb(learned.snapshot())
    assert (restored.records, restored.notes) == (learned.records, learned.notes)
    assert (len(restored.facts), len(restored.urls)) == (len(learned.facts), len(learned.urls))


def test_entries_of_version_1_are_let_be(journal):
    journal.exchange("a.test", 0, CHANGES + zlib.compress(b'["", [["dry", "/item/#", 99]]]'))
    site = small_sites.job_ads_with_one_description()
    assert site.lost(simulate(site.app, journal=journal).targets) == []


def test_an_entry_of_a_later_version_is_refused_by_name(journal):
    journal.exchange(ledger.TOPIC + "a.test", 0, CHANGES + zlib.compress(b'[3, "", "", []]'))
    with pytest.raises(StoreError, match="version 3"):
        simulate(lambda _: page(), journal=journal)


def test_a_page_that_comes_back_after_a_crash_is_fetched_and_leads_on(journal):
    def app(visit):
        at = visit.number or 0
        return page(prose(at), [f"/p/{at + 1}"] * (at < 80))

    first = simulate(app, journal=journal, budget=60)
    first.learner.sites.sync()
    link = next(link for link, role, *_ in reversed(first.log) if not role)
    second = Crawl(answers_of(app), journal=journal)
    assert second.learner.decide(link) is None
    assert ORIGIN + "/p/80" in second.run(link.url.text).pages


@pytest.mark.parametrize("limit", ["MAX_FACTS", "MAX_URLS", "MAX_RECORDS", "MAX_NOTES"])
def test_past_a_limit_on_memory_nothing_is_lost(monkeypatch, limit):
    monkeypatch.setattr(ledger, limit, 4)
    site = small_sites.reply_links()
    crawl = simulate(site.app)
    assert site.lost(crawl.targets) == []
    kept = crawl.learner.sites["a.test"].ledger
    assert len(getattr(kept, limit[4:].lower())) < 100


def test_what_is_learned_does_not_depend_on_the_process():
    code = (
        "from adaptive import simulation, small_sites\n"
        "crawl = simulation.simulate(small_sites.reply_links().app)\n"
        "kept = crawl.learner.sites['a.test'].ledger\n"
        "print(sorted(kept.records.items()), len(kept.facts), crawl.requests)"
    )
    one, other = (
        subprocess.check_output(
            [sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert one == other
