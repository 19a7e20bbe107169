"""The HTML report: one file that needs no network."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._urls.display import printable
from .advice import meaning, remedy
from .digest import Digest, Row

ROWS_SHOWN = 300  # of one site
ROWS_IN_ALL = 3000
_WIDTH, _HEIGHT = 600, 200
_LARGE = 100
_UNSURE = ("quota", "period_quota", "given_up", "wall")


def _concerns(digest: Digest) -> Iterator[tuple[int, str, Row, str]]:
    """What deserves a look, each with a weight."""
    for site, rows in digest.sites.items():
        for row in rows.values():
            if row.rule and row.fruitful:
                words = f"of the pages that would be skipped, {row.fruitful} brought something new"
                yield 1000 * row.fruitful, site, row, words
            elif row.rule in _UNSURE and row.count:
                yield (
                    100 * row.count,
                    site,
                    row,
                    f"{row.count} URLs were not fetched: {meaning(row.rule)}",
                )
            elif row.rule == "barren" and row.count >= max(_LARGE, 10 * (row.figure or 0)):
                words = f"{row.count} URLs were parked after only {row.figure} dry pages"
                yield row.count, site, row, words
            elif not row.rule and row.pattern and row.count >= max(_LARGE, 10 * row.fruitful):
                words = (
                    f"{row.count} pages were fetched, of which {row.fruitful} brought new content"
                )
                yield row.count // 10, site, row, words


def _table(site: str, rows: list[Row], room: int) -> dict[str, Any]:
    rows.sort(key=lambda row: -row.count)
    return {
        "name": site,
        "fetched": sum(row.count for row in rows if not row.rule),
        "spared": sum(row.count for row in rows if row.rule),
        "hidden": max(len(rows) - room, 0),
        "rows": [
            (
                row,
                remedy(row.rule, site, row.pattern, row.examples[0])
                if row.rule and row.examples
                else "",
            )
            for row in rows[:room]
        ],
    }


def _plot(digest: Digest) -> str:
    points = [*digest.curve, (digest.fetched, digest.fruitful)]
    across, up = _WIDTH / max(digest.fetched, 1), _HEIGHT / max(digest.fruitful, 1)
    return " ".join(f"{x * across:.1f},{_HEIGHT - y * up:.1f}" for x, y in points)


def write_report(digest: Digest, path: str) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("scrapy_smartdedup._explain"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "meaning": meaning, "printable": printable}
    room = min(ROWS_SHOWN, max(ROWS_IN_ALL // max(len(digest.sites), 1), 10))
    tables = [
        _table(site, [row for row in rows.values() if row.count], room)
        for site, rows in digest.sites.items()
    ]
    page = environment.get_template("report.html").render(
        digest=digest,
        spared=digest.spared(),
        concerns=[found[1:] for found in sorted(_concerns(digest), key=lambda c: -c[0])[:5]],
        plot=_plot(digest),
        sites=sorted(tables, key=lambda table: -table["fetched"] - table["spared"]),
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(page, encoding="utf-8", errors="replace")
