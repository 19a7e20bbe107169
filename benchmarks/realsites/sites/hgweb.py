"""Mercurial's own web server. Each file has a file, raw, annotate, diff, comparison and log page,
and each of those exists again for every changeset, under a short hash, a long one and `tip`.
"""

from __future__ import annotations

import re
from contextlib import AbstractContextManager
from pathlib import Path

from realsites.prose import Prose
from realsites.site import HOST, Item, Site, is_listening, run, server

COMMITS = 15
FOLDERS = ("src", "src/core", "docs", "tests")


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, repository, items = Prose(seed), root / "repository", []
    run("hg", "init", repository)
    for number in range(size):
        name = f"{prose.random.choice(FOLDERS)}/{prose.title().lower().replace(' ', '_')}.txt"
        own = rf"^/(raw-)?file/\w+/{re.escape(name)}(\?|#|$)"
        items.append(item := Item(prose.token(), own))
        (file := repository / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            "\n".join([f"See {item.token}.", *(prose.sentence() for _ in range(8)), ""])
        )
        if (number + 1) % max(size // COMMITS, 1) == 0 or number + 1 == size:
            run("hg", "commit", "-A", "-u", "writer", "-m", prose.sentence(), cwd=repository)
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    command = ["hg", "serve", "-a", HOST, "-p", str(port), "-R", root / "repository"]
    return server(*command, ready=lambda: is_listening(port), log=root / "server.log")


SITE = Site(
    name="hgweb",
    summary="Mercurial: six views of every file, at every changeset",
    port=18109,
    start="/",
    hand_rule=r"^/file/tip(/[^?]*)?$",
    build=build,
    serve=serve,
    apt=["mercurial"],
)
