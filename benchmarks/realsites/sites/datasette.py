"""Datasette, on one table. Each listing can be sorted by any column, faceted by several and
filtered by any of their values, and exists again as JSON and CSV. The listing shows each row
whole, and links its page by its number alone.
"""

from __future__ import annotations

import json
import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

from realsites.prose import Prose
from realsites.site import HOST, Item, Site, is_listening, server, venv_of

NAME = "datasette"
TABLE = "create table plants (id integer primary key, name, family, region, height, notes)"


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, items = Prose(seed), []
    families, regions = prose.words(6), prose.words(4)
    with closing(sqlite3.connect(root / "garden.db")) as db, db:
        db.execute(TABLE)
        for number in range(1, size + 1):
            items.append(item := Item(prose.token(), rf"^/garden/plants/{number}(\?|#|$)"))
            facets = prose.random.choice(families), prose.random.choice(regions)
            notes = f"{prose.sentence()} Named by {item.token}."
            row = number, prose.title(), *facets, prose.random.randint(5, 900), notes
            db.execute("insert into plants values (?, ?, ?, ?, ?, ?)", row)
    tables = {"plants": {"facets": ["family", "region"], "size": 20}}
    (root / "metadata.json").write_text(json.dumps({"databases": {"garden": {"tables": tables}}}))
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    return server(
        venv_of(NAME) / "bin" / "datasette",
        *("serve", "-i", "garden.db", "-m", "metadata.json", "-h", HOST, "-p", str(port)),
        ready=lambda: is_listening(port),
        log=root / "server.log",
        cwd=root,
    )


SITE = Site(
    name=NAME,
    summary="Datasette: a table under every sort order, facet and export format",
    port=18130,
    start="/",
    hand_rule=r"^/garden(/plants(/\d+|\?_next=\d+)?)?$",
    build=build,
    serve=serve,
    pip=["datasette==0.65.5"],
)
