"""Crawl real finite sites from disk, with stock Scrapy and with the add-on, and compare.

    python static_sites.py FOLDER [NAME ...] [--allowances 1000,0]

Each site lies in FOLDER under its source's name: a Debian package unpacked with `dpkg -x`, or the
files of a repository on GitHub, as `owner+name`. None of that data belongs in this project.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from common import free_port
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Site(NamedTuple):
    source: str
    folder: str = ""
    start: str = "index.html"


SITES = {
    "javadoc": Site("libcommons-lang3-java-doc", "usr/share/doc/libcommons-lang3-java/api"),
    "doxygen": Site("libcppunit-doc", "usr/share/doc/libcppunit-doc/html"),
    "texinfo": Site("libfftw3-doc", "usr/share/doc/libfftw3-dev/html"),
    "asciidoc": Site("git-doc", "usr/share/doc/git-doc", "git.html"),
    "family tree": Site("davorg+family"),  # at 6ff3436903
    "sqlite": Site("sqlite3-doc", "usr/share/doc/sqlite3"),
    "gtk-doc": Site("libglib2.0-doc", "usr/share/gtk-doc/html", "gio/index.html"),
    "latex2html": Site("gnuplot-doc", "usr/share/doc/gnuplot/htmldocs"),
    "mail archive": Site("imagej+pipermail", "imagej-devel"),  # at e1ba8566b0
    "large family tree": Site("jruaux+gramps"),  # at 271ff54998
    "league": Site("SaltNLightSpeaker+SaltNLightBaseball"),  # at c7b82d4120
    "museum": Site("collective-archive+collective-archive.github.io"),  # at 0af39aeecc
    "translated family tree": Site("pierrelouys+grampstest", "it"),  # at ec4d693b09
    "cairo": Site("libcairo2-doc", "usr/share/gtk-doc/html/cairo"),
}


class Saver(CrawlSpider):
    name = "saver"
    allowed_domains = ("127.0.0.1",)
    rules = (Rule(LinkExtractor(allow=r"^http://127\.0\.0\.1:"), "save", follow=True),)

    def save(self, response) -> None:
        self.saved.append(response.url.partition("#")[0].split("/", 3)[3])


def crawl(url: str, settings: dict) -> None:
    quiet = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
    process = AsyncCrawlerProcess({**quiet, "METAREFRESH_ENABLED": False, **settings})
    crawler, began, saved = process.create_crawler(Saver), [], []

    def opened() -> None:
        began.append(time.process_time())

    crawler.signals.connect(opened, signals.spider_opened)
    process.crawl(crawler, start_urls=[url], saved=saved)
    process.start()
    print(json.dumps({"seconds": time.process_time() - began[0], "saved": saved}))


class Files(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        """As on GitHub Pages, `/about` is `about.html`."""
        file = super().translate_path(path)
        return file + ".html" if Path(file + ".html").is_file() else file


def serve(port: int) -> None:
    with ThreadingHTTPServer(("127.0.0.1", port), Files) as server:
        print("ready", flush=True)
        server.serve_forever()


def results_of(url: str, settings: list[dict]) -> list[dict]:
    """The crawls run at the same time, so that all meet the same load."""
    commands = [[sys.executable, __file__, "--crawl", url, json.dumps(one)] for one in settings]
    with ThreadPoolExecutor(len(commands)) as pool:
        return [*map(json.loads, pool.map(subprocess.check_output, commands))]


def compare(name: str, root: Path, allowances: list[int]) -> None:
    site, port = SITES[name], free_port()
    command = [sys.executable, str(Path(__file__).resolve()), "--serve", str(port)]
    folder, url = root / site.source / site.folder, f"http://127.0.0.1:{port}/{site.start}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **pipes) as server:
        try:
            server.stdout.readline()
            addon = {"ADDONS": {"scrapy_smartdedup.Addon": 100}}
            settings = [{**addon, "SMART_DEDUP_ALLOWANCE": one} for one in allowances]
            stock, *others = results_of(url, [{}, *settings])
            cells = [name, f"{len({*stock['saved']}):,}"]
            for ours in others:
                lost = sorted({*stock["saved"]} - {*ours["saved"]})
                cells += [f"{len(lost):,}", f"{ours['seconds'] / stock['seconds']:.2f}×"]
                print(*lost[:: len(lost) // 8 + 1], file=sys.stderr)
        finally:
            server.terminate()
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--crawl"]:
        return crawl(sys.argv[2], json.loads(sys.argv[3]))
    if sys.argv[1:2] == ["--serve"]:
        return serve(int(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=SITES, help=f"of {', '.join(SITES)}")
    parser.add_argument("--allowances", default="1000")
    options = parser.parse_args()
    print("| Site | Pages with stock Scrapy | For each allowance: pages lost | CPU |")
    for name in options.names:
        compare(name, options.folder, [*map(int, options.allowances.split(","))])


if __name__ == "__main__":
    main()
