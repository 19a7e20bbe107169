"""Recrawls of real applications: three pages are edited, three added and two removed overnight.

It works on a copy of what `sites.py` builds, and installs packages as that does.
"""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from common import free_port
from realsites import registry
from realsites.prose import Prose
from realsites.site import HOST, is_listening, run, server
from realsites.sites import dokuwiki, wordpress
from scrapy import Request, Spider
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from support.crawls import Crawls, command

Night = Callable[[], dict[str, str]]  # makes the changes, and gives each by a regex on its URL
PROSE = Prose(77)
EDIT_POSTS = """<?php
require 'www/wp-load.php';
$posts = get_posts(['numberposts' => -1]);
$texts = json_decode(stream_get_contents(STDIN));
$changes = [];
foreach ([3, 40, 90] as $n => $at) {
    $post = $posts[$at];  // the first is edited at its start, which its excerpt shows
    $text = $n ? "$post->post_content<p>$texts[$n]</p>" : "<p>$texts[$n]</p>$post->post_content";
    wp_update_post(['ID' => $post->ID, 'post_content' => $text]);
    $changes[$post->post_name] = 'changed';
}
foreach ([20, 70] as $at) {
    wp_delete_post($posts[$at]->ID, true);
    $changes[$posts[$at]->post_name] = 'gone';
}
foreach ([3, 4, 5] as $n) {
    $title = substr($texts[$n], 0, 20);
    $post = ['post_title' => $title, 'post_content' => $texts[$n], 'post_status' => 'publish'];
    $changes[get_post(wp_insert_post($post))->post_name] = 'new';
}
echo json_encode($changes);
"""


class Everything(Spider):
    name = "everything"
    allowed_domains = [HOST]
    article = ".mode_show .page, .single-post .entry-content"

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            if text := response.css(self.article).xpath(".//p//text()").getall():
                yield {"url": response.url, "text": " ".join(text)}
            yield from (Request(link.url) for link in LinkExtractor().extract_links(response))


@contextmanager
def wiki(root: Path, port: int) -> Iterator[Night]:
    folder = root / "data" / "pages"

    def save(page: str, text: str) -> None:
        (root / "text").write_text(text)
        run("php", root / "app/bin/dwpage.php", "commit", "-m", "edit", root / "text", page)

    def text_of(page: str) -> str:
        return (folder / f"{page.replace(':', '/')}.txt").read_text()

    def night() -> dict[str, str]:
        pages = sorted(
            ":".join(one.relative_to(folder).with_suffix("").parts) for one in folder.rglob("*.txt")
        )
        articles, changes = [page for page in pages if not page.endswith("start")], {}
        for page in articles[10:130:40]:
            save(page, f"{text_of(page)}\n{PROSE.paragraph()}\n")
            changes[page] = "changed"
        for n in range(3):
            save(page := f"howto:fresh_{n}", f"====== {PROSE.title()} ======\n{PROSE.paragraph()}")
            save("howto:start", f"{text_of('howto:start')}  * [[:{page}|{PROSE.title()}]]\n")
            changes[page] = "new"
        listed = re.findall(r"\[\[:(.*?)\|", text_of("reference:start"))[-2:]
        for page in listed:
            save("reference:start", re.sub(rf".*\[\[:{page}\|.*\n", "", text_of("reference:start")))
            (folder / f"{page.replace(':', '/')}.txt").unlink()
            changes[page] = "gone"
        return {rf"\?id={page}$": change for page, change in changes.items()}

    with dokuwiki.serve(root, port):
        yield night


@contextmanager
def blog(root: Path, port: int) -> Iterator[Night]:
    def night() -> dict[str, str]:
        (root / "edit.php").write_text(EDIT_POSTS)
        texts = json.dumps([PROSE.paragraph() for _ in range(6)])
        changes = json.loads(
            run("php", "edit.php", cwd=root, env=env, stdin=texts).splitlines()[-1]
        )
        return {rf"/{slug}/$": change for slug, change in changes.items()}

    with (
        wordpress.database(root / "db", root / "database.log", port) as env,
        server(
            *("php", "-d", "opcache.enable_cli=1", "-S", f"{HOST}:{port}", "-t", root / "www"),
            root / "router.php",
            ready=lambda: is_listening(port),
            log=root / "server.log",
            env=env,
        ),
    ):
        yield night


def measure(name: str, folder: Path) -> None:
    site, port, job = registry.load(name), free_port(), str(folder / "job")
    root = shutil.copytree(registry.built(site, 1, site.size)[0], folder / "site", symlinks=True)
    with {"dokuwiki": wiki, "wordpress": blog}[name](root, port) as night, Crawls(folder) as crawl:

        def one_round():
            start = f"http://{HOST}:{port}{site.start}"
            settings = {"recrawl": True, "JOBDIR": job, "CLOSESPIDER_PAGECOUNT": 0}
            return crawl.start(start, "rounds_on_apps.Everything", **settings).wait(seconds=900)

        first, changes, second = one_round(), night(), one_round()
    lines = command("changes", job, "--items", "--json").out.splitlines()
    listed, earlier = [*map(json.loads, lines)], first.items
    found = [
        change
        for regex, change in changes.items()
        if any(one["change"] == change and re.search(regex, one["url"]) for one in listed)
    ]
    counts = [
        f"{found.count(one)} of {[*changes.values()].count(one)}"
        for one in ("new", "changed", "gone")
    ]
    before, after = (one.stats["downloader/request_count"] for one in (first, second))
    unchanged = sum(item in earlier for item in second.items)
    print(
        f"| {name} | {before} | {after} ({after / before:.0%}) | {' | '.join(counts)} "
        f"| {len(listed)} | {unchanged} |"
    )


if __name__ == "__main__":
    print("| Site | Round 1 | Round 2 | New | Changed | Gone | Items listed | Unchanged passed |")
    for name in sys.argv[1:] or ["dokuwiki", "wordpress"]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, Path(scratch))
