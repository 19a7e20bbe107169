"""Roundup's classic tracker. Its list of issues can be sorted, grouped and paged by any column,
and each message has a page of its own beside its issue's.
"""

from __future__ import annotations

import json
from contextlib import AbstractContextManager
from pathlib import Path

from realsites.prose import Prose
from realsites.site import HOST, Item, Site, is_listening, run, server, venv_of

NAME, PORT = "roundup", 18112
BIN = venv_of(NAME) / "bin"
FILL = """\
import json, sys
from roundup import date, instance

db = instance.open("tracker").open("admin")
for number, (title, texts) in enumerate(json.load(sys.stdin)):
    messages = [db.msg.create(content=text, author="1", date=date.Date()) for text in texts]
    db.issue.create(title=title, messages=messages, priority=str(number % 5 + 1))
db.commit()
"""


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, issues, items = Prose(seed), [], []
    for number in range(1, size + 1):
        items.append(item := Item(prose.token(), rf"^/tracker/issue{number}($|[?#])"))
        replies = [prose.paragraph(2) for _ in range(prose.random.randint(0, 2))]
        issues.append([prose.title(), [f"{prose.paragraph()} See {item.token}.", *replies]])
    options = (
        f"tracker_web=http://{HOST}:{PORT}/tracker/,mail_domain=example.org,mail_host={HOST},"
        f"mail_debug={root}/mail.log"
    )
    admin = [BIN / "roundup-admin", "-i", root / "tracker"]
    run(*admin, "install", "classic", "sqlite", options)
    run(*admin, "initialise", "password")
    run(BIN / "python", "-c", FILL, cwd=root, stdin=json.dumps(issues))
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    # Its own server refuses to run as root.
    script = (
        "from roundup.cgi.wsgi_handler import RequestDispatcher as App; import waitress;"
        f"waitress.serve(App('tracker'), listen='{HOST}:{port}', url_prefix='/tracker', threads=1)"
    )
    return server(
        *(BIN / "python", "-c", script),
        ready=lambda: is_listening(port),
        log=root / "server.log",
        cwd=root,
    )


SITE = Site(
    name=NAME,
    summary="Roundup: a list of issues in every order and grouping",
    port=PORT,
    start="/tracker/",
    hand_rule=r"^/tracker/issue(\d+$|\?@startwith=.*@sort=-activity&@group=priority&@filter=status&)",
    build=build,
    serve=serve,
    pip=["roundup==2.4.0", "waitress==3.0.2"],
)
