"""Scrapy's own feed exporter, driven by its signals. Real kills are in tests/differential."""

import csv
import io
import json
import pickle
from types import SimpleNamespace

import pytest
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exporters import CsvItemExporter
from scrapy.extensions import spiderstate
from scrapy.extensions.feedexport import FeedExporter
from scrapy.statscollectors import MemoryStatsCollector

from scrapy_smartdedup._errors import StoreError
from scrapy_smartdedup._scrapy.unstable.feeds import Feeds
from scrapy_smartdedup._scrapy.unstable.spider_state import SpiderState

pytestmark = pytest.mark.engine

ITEMS = [{"n": "1", "text": 'two\r\n"lines",\nü'}, {"n": "2", "text": "\n"}, {"n": "3", "text": ""}]


class Semicolons(CsvItemExporter):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, delimiter=";", **kwargs)


def crawler_with(extension, **settings):
    crawler = Crawler(Spider, settings)
    crawler.stats = MemoryStatsCollector(crawler)
    crawler.spider = Spider.from_crawler(crawler, "test")
    crawler.extensions = SimpleNamespace(middlewares=[extension.from_crawler(crawler)])
    return crawler


def send(crawler, signal, **arguments):
    results = crawler.signals.send_catch_log(signal, spider=crawler.spider, **arguments)
    assert not [result for _, result in results if result is not None]


def run(uri, items, *, is_resumed=False, **options):
    """A run that is never closed, as when it is killed."""
    exporters = {"semicolons": Semicolons}
    crawler = crawler_with(FeedExporter, FEEDS={str(uri): options}, FEED_EXPORTERS=exporters)
    feeds = Feeds(crawler, is_durable=True, is_resumed=is_resumed)
    send(crawler, signals.spider_opened)
    for item in items:
        send(crawler, signals.item_scraped, item=item)
    feeds.flush()
    return feeds


def read(path, format, encoding="utf-8", **_):
    text = path.read_bytes().decode(encoding)
    if format == "jsonlines":
        return [json.loads(line) for line in text.splitlines()]
    delimiter = ";" if format == "semicolons" else ","
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.mark.parametrize(
    "options",
    [
        {"format": "jsonlines", "overwrite": True},
        {"format": "csv", "overwrite": True},
        {"format": "semicolons", "encoding": "utf-8-sig"},
    ],
)
def test_a_feed_cut_at_any_byte_is_continued(tmp_path, options):
    path = tmp_path / "feed"
    alive = run(path, ITEMS[:2], **options)  # its file stays open, so only `flush` wrote it
    assert read(path, **options) == ITEMS[:2]
    whole, kept = path.read_bytes(), []
    del alive
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        run(path, [dict(reversed(ITEMS[2].items()))], is_resumed=True, **options)
        *earlier, last = read(path, **options)
        assert (earlier, last) == (ITEMS[: len(earlier)], ITEMS[2])
        kept.append(len(earlier))
    assert kept == sorted(kept)
    assert kept[-2:] == [1, 2]


def test_a_long_field_and_renamed_columns(tmp_path):
    options = {"format": "csv", "fields": {"text": "Text"}}
    run(path := tmp_path / "feed", [{"text": "x" * 200_000}], **options)
    run(path, [{"text": "y"}], is_resumed=True, **options)
    assert path.read_text().split() == ["Text", "x" * 200_000, "y"]


def test_rows_after_a_stray_quote_are_kept_aside(tmp_path):
    (path := tmp_path / "feed").write_text('n\n1\n"2\n3\n')
    run(path, [{"n": 4}], is_resumed=True, format="csv")
    assert path.read_text() == "n\n1\n4\n"
    assert (tmp_path / "feed.torn").read_text() == '"2\n3\n'


def test_other_columns_are_reported(tmp_path, caplog):
    run(path := tmp_path / "feed", [{"a": 1}], format="csv")
    run(path, [{"a": 2, "b": 3}], is_resumed=True, format="csv")
    assert "which lacks ['b']" in caplog.text
    run(path, [{"a": 4, "b": 5}], is_resumed=True, format="csv", fields=["b"])
    assert "gets a new header" in caplog.text
    assert path.read_text().split() == ["a", "1", "2", "b", "5"]


def test_a_new_job_overwrites_at_once_and_otherwise_leaves_the_file_alone(tmp_path):
    (path := tmp_path / "feed").write_text("no line break")
    run(path, [], format="jsonlines")
    assert path.read_text() == "no line break"
    run(path, [], format="jsonlines", overwrite=True)
    assert path.read_text() == ""


def test_batches_go_on_at_the_next_number(tmp_path):
    for number, text in enumerate(["n\r\n1\r\n", 'n\r\n2\r\n"to'], 1):
        (tmp_path / f"{number}.csv").write_bytes(text.encode())
    options = {"format": "csv", "batch_item_count": 2, "overwrite": True}
    run(tmp_path / "%(batch_id)d.csv", [{"n": 3}], is_resumed=True, **options)
    assert [file.read_text() for file in sorted(tmp_path.iterdir())] == [
        f"n\n{n}\n" for n in (1, 2, 3)
    ]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_feed_that_cannot_be_written_stops_the_job(tmp_path):
    with pytest.raises(StoreError, match="Is a directory"):
        run(tmp_path, [], format="csv")
    with pytest.raises(StoreError, match="No space left"):
        run("/dev/full", ITEMS, format="jsonlines")


def opened_state(folder):
    crawler = crawler_with(spiderstate.SpiderState, JOBDIR=str(folder))
    state = SpiderState(crawler, is_durable=True)
    state.flush()  # too early to know the state, so it must not be written
    send(crawler, signals.spider_opened)
    return crawler, state


def test_spider_state_is_saved_at_each_flush_and_at_the_end(tmp_path, caplog):
    crawler, state = opened_state(tmp_path)
    crawler.spider.state["pages"] = [1]
    state.flush()
    crawler.spider.state["pages"].append(2)
    state.flush()
    crawler, state = opened_state(tmp_path)
    assert crawler.spider.state == {"pages": [1, 2]}
    crawler.spider.state["pages"] = lambda: 0
    state.flush()
    assert "cannot be pickled" in caplog.text
    crawler.spider.state["pages"] = 3
    send(crawler, signals.spider_closed, reason="finished")
    assert pickle.loads((tmp_path / "spider.state").read_bytes()) == {"pages": 3}


def test_a_large_spider_state_is_saved_less_often_with_a_warning(tmp_path, caplog):
    crawler, state = opened_state(tmp_path)
    crawler.spider.state["seen"] = [str(n) for n in range(300_000)]
    state.flush()
    assert "too large" in caplog.text
