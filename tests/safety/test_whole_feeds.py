"""A stored job's feeds come out whole, whatever their format."""

import gzip
import json
import re

import pytest
from support.sites import tree, wait_for

GZIP = {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]}
SIZE = 60


def urls_in(*paths):
    data = (
        gzip.decompress(one.read_bytes()) if ".gz" in one.name else one.read_bytes()
        for one in paths
    )
    return sorted(map(int, re.findall(rb"/p/(\d+)", b"".join(data))))


@pytest.mark.engine
def test_feeds_are_whole_after_a_kill_and_after_a_run_on_a_finished_job(
    serve, crawl, lasting_store, tmp_path
):
    out = tmp_path / "out"
    feeds = {
        "all.json": {"format": "json", "overwrite": True},
        "all.xml": {"format": "xml", "overwrite": True},
        "all.jsonl.gz": {"format": "jsonlines", "overwrite": True, **GZIP},
        "added.jsonl.gz": {"format": "jsonlines", **GZIP},
        "all.jsonl": {"format": "jsonlines", "overwrite": True},
    }
    settings = {"FEEDS": {str(out / name): one for name, one in feeds.items()}, **lasting_store}
    site = serve(tree(SIZE, 0.02))
    start = {"arguments": {"filtered_start": False}, "CONCURRENT_REQUESTS": 2, **settings}
    doomed = crawl.start(site.url("/p/1"), **start)
    wait_for(lambda: len(doomed.items) > 20)
    doomed.kill()
    pages = [1, *range(1, SIZE + 1)]  # as with Scrapy, a link leads to the start page once more
    for _ in range(2):
        crawl(site.url("/p/1"), **start)
        assert len(json.loads((out / "all.json").read_text())) == SIZE + 1
        assert (out / "all.xml").read_text().endswith("</items>")
        assert urls_in(out / "all.xml") == urls_in(out / "all.jsonl.gz") == pages
        assert (
            {*urls_in(out / "added.jsonl.gz")}
            == {*urls_in(out / "all.jsonl")}
            == {*range(1, SIZE + 1)}
        )


def test_a_feed_is_kept_where_the_job_lacks_the_items_of_its_first_runs(serve, crawl, tmp_path):
    site, path = serve(tree(9)), tmp_path / "out.json"
    job, feed = (
        {"JOBDIR": str(tmp_path / "job")},
        {"FEEDS": {str(path): {"format": "json", "overwrite": True}}},
    )
    crawl(site.url("/p/1"), site_quota=4, **job)
    path.write_text(earlier := '[{"url": "/p/1"}]')
    crawl(site.url("/p/1"), site_quota=4, **job, **feed)
    assert path.read_text() == earlier
    crawl(site.url("/p/1"), **job, **feed)
    assert (tmp_path / "out.json.earlier").read_text() == earlier
    assert len(urls_in(path)) >= 5
