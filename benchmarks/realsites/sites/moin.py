"""MoinMoin 2. Each page has a history, diffs, a highlighted source, metadata, a download, a site
map and lists of similar and referring pages, under prefixes such as `/+history/`, and several of
those exist again for every revision.
"""

from __future__ import annotations

import json
from contextlib import AbstractContextManager
from pathlib import Path

from realsites.prose import Prose
from realsites.site import HOST, Item, Site, is_listening, run, server, venv_of

BIN = venv_of("moin") / "bin"
EPOCH = 1_600_000_000
ENV = {"TZ": "UTC"}

# Straight into storage, to be indexed once: an ordinary save takes about a second.
FILL = """\
import io, json, sys
from flask import g
from moin.app import before_wiki, create_app

app = create_app()
with app.test_request_context():
    before_wiki()
    g.add_lineno_attr = False
    for meta, text in json.load(sys.stdin):
        item = app.storage.get_item(itemid=meta["itemid"], namespace="")
        meta, data, _ = item.preprocess(meta, io.BytesIO(text.encode()))
        data.seek(0)
        app.storage.backend.store(meta, data)
"""


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose = Prose(seed)
    pick, tags = prose.random.choice, prose.words(10)
    names = [prose.title().replace(" ", "") for _ in range(size)]
    revisions: list[tuple[dict[str, object], str]] = []

    def identifier() -> str:
        return f"{prose.random.getrandbits(128):032x}"

    def save(name: str, *texts: str) -> str:
        """Add a page's revisions and return the id of the last."""
        page = {
            "name": [name],
            "name_old": [],
            "namespace": "",
            "summary": "",
            "itemid": identifier(),
            "itemtype": "default",
            "contenttype": "text/x.moin.wiki;charset=utf-8",
            "action": "SAVE",
            "address": HOST,
            "tags": [pick(tags)],
        }
        revision = ""
        for number, text in enumerate(texts, 1):
            parent = {"parentid": revision} if revision else {}
            revision, when = identifier(), EPOCH + len(revisions) * 100_000
            meta = {"revid": revision, "rev_number": number, "mtime": when}
            revisions.append(({**page, **parent, **meta, "comment": prose.sentence()}, text))
        return revision

    items = []
    for name in names:
        token = prose.token()
        text = f"= {prose.title()} =\n\n{prose.paragraph()} See [[{pick(names)}]].\n"
        last = save(name, text, f"{text}\nKept by {token}. {prose.paragraph()}\n")
        items.append(Item(token, rf"^/(\+show/(\+{last}/)?)?{name}(#|$)"))
    save("Home", prose.paragraph() + "\n\n" + "".join(f" * [[{name}]]\n" for name in names[:5]))
    run(BIN / "moin", "create-instance", cwd=root, env=ENV)
    run(BIN / "moin", "index-create", cwd=root, env=ENV)
    run(BIN / "python", "-c", FILL, cwd=root, env=ENV, stdin=json.dumps(revisions))
    run(BIN / "moin", "index-build", cwd=root, env=ENV)
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    command = [BIN / "moin", "run", "--host", HOST, "--port", str(port)]
    return server(
        *command, ready=lambda: is_listening(port), log=root / "server.log", cwd=root, env=ENV
    )


SITE = Site(
    name="moin",
    summary="MoinMoin 2: wiki pages among histories, diffs and a dozen other views of each",
    port=18116,
    start="/Home",
    hand_rule=r"^/(\+index/?|[A-Z]\w+)$",
    build=build,
    serve=serve,
    pip=["moin==2.0.0b5"],
)
