"""Fossil's wiki. Each page has a history and an artifact page for every version, and the timeline
can be entered at any of them with any filter. Anonymous readers are shown links, which the stock
settings hide from robots.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

from realsites.prose import Prose
from realsites.site import HOST, Item, Site, is_listening, run, server


def _environment(root: Path) -> dict[str, str]:
    return {"FOSSIL_HOME": str(root), "USER": "writer"}


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, env, items = Prose(seed), _environment(root), []
    where = ["-R", root / "site.fossil"]
    run("fossil", "init", where[1], env=env)
    run("fossil", "user", "capabilities", "nobody", "ghjor", *where, env=env)
    for _ in range(size):
        name, text = prose.title().replace(" ", ""), prose.paragraph()
        items.append(item := Item(prose.token(), rf"^/wiki(\?name=|/){name}(&p)?(#|$)"))
        run("fossil", "wiki", "create", name, *where, env=env, stdin=text)
        text += f" See {item.token}. {prose.paragraph()}"
        run("fossil", "wiki", "commit", name, *where, env=env, stdin=text)
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    command = ["fossil", "server", "--nojail", "--port", f"{HOST}:{port}", root / "site.fossil"]
    return server(
        *command, ready=lambda: is_listening(port), log=root / "server.log", env=_environment(root)
    )


SITE = Site(
    name="fossil",
    summary="Fossil: wiki pages among histories, artifacts and timelines",
    port=18110,
    start="/wcontent",
    hand_rule=r"^/wiki\?name=",
    build=build,
    serve=serve,
    apt=["fossil"],
)
