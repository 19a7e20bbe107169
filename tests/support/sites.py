"""Loopback sites, each a function from a visit to a reply."""

import random
import secrets
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Visit:
    target: str
    method: str
    headers: dict
    body: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def host(self):
        return self.headers["Host"].partition(":")[0]

    @property
    def number(self):
        """The last segment of the path, if it is a number."""
        last = self.path.rstrip("/").rpartition("/")[2]
        return int(last) if last.isdigit() else None


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


def as_reply(answer):
    """A site may also answer with a body, or with None for a missing page."""
    if isinstance(answer, Reply):
        return answer
    return Reply("Nothing here", 404) if answer is None else Reply(answer)


def redirect(target, **headers):
    return Reply("", 302, {"Location": target, **headers})


def prose(subject, sentences=2):
    """Text that no other subject has."""
    pick = random.Random(str(subject)).choices
    words = [
        "".join(pick("bcdfghklmnprstvz", k=3)) + "a" + "".join(pick("lnrst", k=2))
        for _ in range(8 * sentences)
    ]
    return " ".join(" ".join(words[at : at + 8]) + "." for at in range(0, len(words), 8))


def page(content="", links=()):
    """A link is a target, or a target and its label."""
    pairs = [(link, "more") if isinstance(link, str) else link for link in links]
    anchors = "".join(f'<li><a href="{escape(target)}">{label}</a>' for target, label in pairs)
    return f"<html><body><h1>The test site</h1><div>{content}</div><ul>{anchors}</ul></body></html>"


def ticking(app):
    """The same site, with a clock, a request id and a visitor counter on each page."""
    visitors = count(1000)

    def with_footer(visit):
        footer = (
            f"<footer><p>Stand {time.strftime('%H:%M:%S')}</p><p>Vorgang {secrets.token_hex(6)}</p>"
            f"<p>Besucher Nr {next(visitors)}</p></footer></body>"
        )
        reply = app(visit)
        return reply.replace("</body>", footer) if isinstance(reply, str) else reply

    return with_footer


def tree(size, pause=0):
    """`size` pages with text of their own: /p/1 links to /p/2 and /p/3, and so on."""

    def app(visit):
        time.sleep(pause)
        n = visit.number
        children = [f"/p/{child}" for child in (2 * n, 2 * n + 1) if child <= size]
        return page(prose(f"{visit.host} {n}"), ["/p/1", *children])

    return app


class Site(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, app):
        super().__init__(("127.0.0.1", 0), Handler)
        self.app = app
        self.visits = []

    def url(self, target="/", host="127.0.0.1"):
        return f"http://{host}:{self.server_port}{target}"

    @property
    def hits(self):
        return Counter(visit.target for visit in self.visits)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.visits.append(visit := Visit(self.path, self.command, dict(self.headers), body))
        reply = as_reply(self.server.app(visit))
        data = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        headers = {
            "Content-Type": "text/html; charset=utf-8",
            "Connection": "close",
            **reply.headers,
        }
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_GET
    do_HEAD = do_GET  # the client drops the body with the connection

    def log_message(self, *_):
        pass


class Sites(ExitStack):
    def serve(self, app):
        site = self.enter_context(Site(app))
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        self.callback(site.shutdown)
        return site


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result
