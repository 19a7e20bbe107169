"""Serve the example site on 127.0.0.1: `python -m example.site [--limit 20/1s]`."""

import argparse
import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from example.pages import render
from scrapy_smartdedup import Guard, SettingError, StoreError


class Limiter:
    """Holds each client address to a rate. One that goes over is banned until it may come again."""

    def __init__(self, guard: Guard, rate: str, burst: int, proxy: str | None = None) -> None:
        guard.throttle("", rate, burst, cost=0)  # a bad rate fails here, not at the first request
        self.guard, self.rate, self.burst, self.proxy = guard, rate, burst, proxy

    def client(self, peer: str, forwarded_for: list[str]) -> str:
        """Anyone can send the header. Only its last entry, added by our own proxy, is believed."""
        if peer == self.proxy and forwarded_for:
            return forwarded_for[-1].rpartition(",")[2].strip() or peer
        return peer

    def wait(self, client: str) -> int:
        """Seconds that the client must wait, or 0."""
        seconds = self.guard.banned_for(client)
        if not seconds and (answer := self.guard.throttle(client, self.rate, self.burst)).limited:
            seconds = math.ceil(answer.retry_after)
            self.guard.ban(client, seconds)
        self.guard.count(client, skipped=bool(seconds))
        return math.ceil(min(seconds, 3600))


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int = 0, limiter: Limiter | None = None) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.limiter = limiter
        self.day = 1
        self.served: Counter[str] = Counter()
        self.url = f"http://127.0.0.1:{self.server_port}/"


class Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        if limiter := self.server.limiter:
            forwarded_for = self.headers.get_all("X-Forwarded-For", [])
            if wait := limiter.wait(limiter.client(self.client_address[0], forwarded_for)):
                self.answer(429, "Too many requests", {"Retry-After": str(wait)})
                return
        self.server.served[self.path] += 1
        page = render(self.path, self.server.day)
        self.answer(200 if page else 404, page or "Not found", {})

    def answer(self, status: int, text: str, headers: dict[str, str]) -> None:
        body = text.encode()
        self.send_response(status)
        headers = {"Content-Type": "text/html; charset=utf-8", "Connection": "close", **headers}
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(limiter: Limiter | None = None) -> Iterator[Site]:
    with Site(0, limiter) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--day", type=int, default=1, help="on day 2 the shop has changed")
    parser.add_argument("--limit", metavar="RATE", help="limit each client, as in 20/1s")
    parser.add_argument("--burst", type=int, default=10)
    parser.add_argument("--store", help="a folder or Redis URL, for `smartdedup top` and `ban`")
    parser.add_argument("--trust-proxy", metavar="ADDRESS", help="believe its X-Forwarded-For")
    options = parser.parse_args()
    try:
        guard = Guard(options.store) if options.limit else None
        limiter = guard and Limiter(guard, options.limit, options.burst, options.trust_proxy)
        site = Site(options.port, limiter)
    except (SettingError, StoreError, OSError) as error:
        parser.error(str(error))
    site.day = options.day
    print(f"Serving {site.url}", flush=True)
    with site, suppress(KeyboardInterrupt):
        site.serve_forever()


if __name__ == "__main__":
    main()
