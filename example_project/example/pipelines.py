"""A SQLite FTS5 index of the kept pages. `python -m example.pipelines FILE WORDS` searches it."""

import sqlite3
import sys
from contextlib import closing
from typing import Any

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured


class SearchIndex:
    def __init__(self, path: str) -> None:
        # Each page is committed at once, so a killed crawl loses none that it has handled.
        self.db = sqlite3.connect(path, isolation_level=None, timeout=30)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("PRAGMA synchronous = NORMAL")
        self.db.execute("CREATE TABLE IF NOT EXISTS urls (id INTEGER PRIMARY KEY, url UNIQUE)")
        self.db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS pages USING fts5(url, title, text)")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "SearchIndex":
        if not (path := crawler.settings.get("SEARCH_INDEX")):
            raise NotConfigured
        return cls(path)

    def process_item(self, item: dict[str, str], spider: Any = None) -> dict[str, str]:
        self.db.execute("INSERT OR IGNORE INTO urls (url) VALUES (:url)", item)
        self.db.execute(
            "REPLACE INTO pages (rowid, url, title, text) "
            "SELECT id, :url, :title, :text FROM urls WHERE url = :url",
            item,
        )
        return item

    def close_spider(self, spider: Any = None) -> None:
        self.db.close()


def search(path: str, words: list[str]) -> list[tuple[str, str]]:
    query = " ".join('"{}"'.format(word.replace('"', '""')) for word in words)
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        sql = "SELECT url, title FROM pages WHERE pages MATCH ? ORDER BY rank LIMIT 10"
        return db.execute(sql, [query]).fetchall()


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: python -m example.pipelines FILE WORD...")
    try:
        for url, title in search(sys.argv[1], sys.argv[2:]):
            print(url, title)
    except sqlite3.Error as error:
        sys.exit(f"cannot search {sys.argv[1]}: {error}")
