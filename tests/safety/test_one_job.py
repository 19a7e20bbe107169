"""Each spider, and in Redis each set of arguments, has a job of its own."""

import shutil
from collections import namedtuple
from contextlib import closing
from pathlib import Path

import pytest
from support.crawls import command, command_json
from support.sites import page, prose, tree
from support.spiders import Follow

from scrapy_smartdedup import SettingError
from scrapy_smartdedup._scrapy.unstable import internals
from scrapy_smartdedup._settings.config import Config
from scrapy_smartdedup._stores.description import description_of
from scrapy_smartdedup._stores.sqlite import connection
from scrapy_smartdedup._stores.sqlite.store import FolderStore

RELEASE_2 = Path(__file__).parents[1] / "releases/2.0"


class Other(Follow):
    name = "other"


@pytest.mark.engine
def test_two_spiders_with_one_jobdir(serve, crawl, tmp_path):
    url, job = serve(tree(5)).url("/p/1"), str(tmp_path / "job")
    runs = [crawl(url, spider, JOBDIR=job) for spider in ["Follow", f"{__name__}.Other"] * 2]
    assert [len(one.pages) for one in runs] == [5, 5, 0, 0]
    assert command_json("status", tmp_path / "job/spider-other")["seen"] == 5
    assert (tmp_path / "job/spider-other/spider.state").exists()


PROJECT = """
from scrapy import Spider
from scrapy.crawler import CrawlerProcess
from scrapy.utils.project import get_project_settings

class One(Spider):
    name = "one"
    start_urls = ["{one}"]

    def parse(self, response):
        print(self.name, response.url)
        yield from response.follow_all(css="a")

class Two(One):
    name = "two"
    start_urls = ["{two}"]

if __name__ == "__main__":
    process = CrawlerProcess(get_project_settings())
    process.crawl(One)
    process.crawl(Two)
    process.start()
"""
SETTINGS = """
ADDONS = {"scrapy_smartdedup.Addon": 100}
JOBDIR = "job"
SPIDER_MODULES = ["spiders"]
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
SMART_DEDUP_DENY = ["site.test"]
"""


def project(folder, **start_urls):
    (folder / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
    (folder / "settings.py").write_text(SETTINGS)
    (folder / "spiders.py").write_text(PROJECT.format(**start_urls))


def test_two_spiders_in_one_process(serve, tmp_path):
    project(tmp_path, **dict.fromkeys(["one", "two"], serve(tree(5)).url("/p/1")))
    lines = set(command(module="spiders", cwd=tmp_path).out.splitlines())
    assert len(lines) == 10


def test_an_old_job_stays_with_the_spider_that_made_it(serve, tmp_path):
    shutil.copytree(RELEASE_2 / "adaptive", tmp_path / "job")
    project(tmp_path, one="http://site.test/", two="http://site.test/two")
    refused = command("crawl", "two", module="scrapy", cwd=tmp_path, status=1)
    assert "Run that spider once with -s JOBDIR=job" in refused.err
    project(tmp_path, one="http://site.test/", two=serve(tree(2)).url("/p/1"))
    command("crawl", "two", module="scrapy", cwd=tmp_path)
    assert (tmp_path / "job/spider-two").is_dir()
    assert "Resuming crawl" in command("crawl", "one", module="scrapy", cwd=tmp_path).err


def test_paths_take_the_name_and_the_arguments(serve, crawl, tmp_path):
    url, paths = (
        serve(tree(2)).url("/p/1"),
        {"JOBDIR": "%(name)s-%(shop)s", "log": "%(shop)s 5%.jsonl"},
    )
    done = crawl(url, arguments={"shop": "de"}, **paths)
    assert (done.folder / "follow-de/smartdedup.sqlite").exists()
    assert (done.folder / "de 5%.jsonl").exists()
    assert "the spider has no 'shop'" in crawl(url, clean=False, **paths).log


@pytest.mark.engine
def test_other_arguments_are_another_job_in_redis(serve, crawl, redis):
    url = serve(tree(5)).url("/p/1")

    def pages(prefix=None, **arguments):
        return len(crawl(url, arguments=arguments, redis_url=redis.url, redis_prefix=prefix).pages)

    assert [pages(shop="a"), pages(shop="b"), pages(shop="a", _job="7"), pages(shop="b")] == [
        5,
        5,
        0,
        0,
    ]
    assert [pages("both", shop="a"), pages("both", shop="b")] == [5, 0]


def test_an_old_job_knows_the_urls_that_it_saw_with_needless_escapes(serve, crawl, tmp_path):
    from scrapy_smartdedup._urls.keys import key_of

    site = serve(lambda visit: page(prose(visit.path), ["/Foo_%28bar%29", "/new"]))
    with closing(FolderStore(tmp_path / "job", description_of(Config()) | {"format": 2})) as store:
        store.seen.add(key_of(site.url("/Foo_%28bar%29")))
        store.commit()
    assert sorted(crawl(site.url(), JOBDIR=str(tmp_path / "job")).pages) == ["/", "/new"]


def test_a_job_on_a_network_file_system_has_no_write_ahead_log(tmp_path, monkeypatch):
    FolderStore(tmp_path, description_of(Config())).close()
    mount = namedtuple("mount", "mountpoint fstype opts")
    mounts = [mount("/", "ext4", "rw"), mount(str(tmp_path), "nfs4", "rw")]
    monkeypatch.setattr(connection.psutil, "disk_partitions", lambda all: mounts)
    with closing(FolderStore(tmp_path, description_of(Config()))) as store:
        store.seen.add(b"12345678")
        store.control.post("a", "b", "c")
        store.commit()
        assert not list(tmp_path.glob("*-wal"))


def test_an_untested_scrapy_is_refused(monkeypatch):
    monkeypatch.setattr(internals.scrapy, "version_info", (2, 99, 0))
    with pytest.raises(SettingError, match="SMART_DEDUP_ANY_SCRAPY"):
        internals.check_scrapy(is_any_allowed=False)
    internals.check_scrapy(is_any_allowed=True)
    monkeypatch.delattr(internals.scrapy.core.engine, "_Slot")
    with pytest.raises(SettingError, match=r"Upgrade scrapy-smartdedup$"):
        internals.check_scrapy(is_any_allowed=True)


def test_decode_responses_in_the_url_does_no_harm(serve, crawl, redis):
    url = redis.url + "?decode_responses=True"
    assert len(crawl(serve(tree(3)).url("/p/1"), redis_url=url).pages) == 3
