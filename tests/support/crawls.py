"""Run Scrapy in processes of its own, which can be killed.

They are forked from one that has Scrapy imported, which saves a second for each crawl.
"""

import io
import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from urllib.parse import urlsplit

ADDON = {"ADDONS": {"scrapy_smartdedup.Addon": 100}}
STOCK = {"ADDONS": {}}
BREADTH_FIRST = {
    "DEPTH_PRIORITY": 1,
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
}
QUIET = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
BASE = {
    **QUIET,
    "LOG_LEVEL": "INFO",
    "CLOSESPIDER_PAGECOUNT": 1200,
    "DNS_RESOLVER": "support.spiders.Loopback",
    "TWISTED_DNS_RESOLVER": "support.spiders.Loopback",
}
# Before Python 3.13, the process that forks finds what to preload by this alone.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
)
FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload(["support.preload"])


def named(settings):
    """A setting may be named in lower case, without its prefix: `mode="simple"`."""
    return {k if k.isupper() else f"SMART_DEDUP_{k.upper()}": v for k, v in settings.items()}


def _run(folder, spider, settings, arguments):
    os.chdir(folder)
    os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    from support.spiders import run

    try:
        run(spider, settings, arguments)
    except Exception:
        traceback.print_exc()
        sys.exit(1)


class Crawl:
    def __init__(self, folder, spider, settings, arguments):
        self.folder = folder
        folder.mkdir()
        self.process = FORK.Process(target=_run, args=[folder, spider, settings, arguments])
        self.process.start()

    def wait(self, *, clean=True, seconds=100):
        """A clean crawl finishes by itself, and logs no error."""
        self.process.join(seconds)
        assert not self.process.is_alive(), self.log[-3000:]
        if clean:
            assert self.stats.get("finish_reason") == "finished", self.log[-4000:]
            assert not self.stats.get("log_count/ERROR"), self.log[-6000:]
        return self

    def kill(self):
        self.process.kill()
        self.process.join()

    def _lines(self, name):
        file = self.folder / name
        lines = file.read_text().splitlines(keepends=True) if file.exists() else []
        return [json.loads(line) for line in lines if line.endswith("\n")]

    @property
    def log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""

    @property
    def stats(self):
        return next(iter(self._lines("stats")), {})

    @property
    def items(self):
        return self._lines("items")

    @property
    def alerts(self):
        return self._lines("alerts")

    @property
    def decisions(self):
        return self._lines("decisions")

    @property
    def pages(self):
        """The path and query of each page that reached the callback."""
        parts = [urlsplit(item["url"]) for item in self.items if "url" in item]
        return [f"{one.path}?{one.query}".rstrip("?") for one in parts]


class Crawls(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = Path(folder)
        self._count = 0
        self.defaults = {}

    def start(self, start, spider="Follow", arguments=None, **settings):
        settings = BASE | ADDON | named(self.defaults) | named(settings)
        self._count += 1
        arguments = {
            "start_urls": [start] if isinstance(start, str) else start,
            **(arguments or {}),
        }
        crawl = Crawl(self._folder / f"crawl{self._count}", spider, settings, arguments)
        self.callback(crawl.kill)
        return crawl

    def __call__(self, *args, clean=True, **kwargs):
        return self.start(*args, **kwargs).wait(clean=clean)


def _command(folder, module, words, cwd, environment):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    for number, name in enumerate(["in", "out", "err"]):
        os.dup2(os.open(folder / name, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0)
    sys.argv[1:], sys.path[:0] = words, [cwd]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def command(*words, stdin=b"", cwd=None, status=0, module="scrapy_smartdedup"):
    """As `python -m MODULE WORDS` would run."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("in").write_bytes(stdin)
        arguments = [folder, module, [*map(str, words)], str(cwd or Path.cwd()), dict(os.environ)]
        process = FORK.Process(target=_command, args=arguments)
        process.start()
        process.join(120)
        process.kill()
        outputs = [(folder / name).read_bytes() for name in ("out", "err")]
    done = subprocess.CompletedProcess(words, process.exitcode, *outputs)
    done.out, done.err = (data.decode(errors="replace") for data in outputs)
    assert status is None or done.returncode == status, done.err
    return done


def help_of(name):
    from scrapy_smartdedup._cli.main import main

    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        main([name, "--help"])
    return printed.getvalue()


def command_json(*words, **options):
    return json.loads(command(*words, "--json", **options).out)


def address(settings):
    return settings.get("JOBDIR") or settings["SMART_DEDUP_REDIS_URL"]


def dupefilter(**settings):
    """One with no engine, built as Scrapy's own can be."""
    from scrapy import Spider
    from scrapy.crawler import Crawler
    from scrapy.statscollectors import MemoryStatsCollector
    from scrapy.utils.misc import build_from_crawler, load_object

    from scrapy_smartdedup import SmartDupeFilter

    crawler = Crawler(Spider, {"DUPEFILTER_CLASS": SmartDupeFilter, **named(settings)})
    crawler.stats = MemoryStatsCollector(crawler)
    fingerprinter = load_object(crawler.settings["REQUEST_FINGERPRINTER_CLASS"])
    crawler.request_fingerprinter = build_from_crawler(fingerprinter, crawler)
    built = SmartDupeFilter.from_crawler(crawler)
    built.crawler = crawler
    return built
