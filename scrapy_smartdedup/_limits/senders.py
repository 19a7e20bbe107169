"""Carry alerts to a webhook and by mail, in threads, so that no receiver holds up the crawl."""

import json
import logging
import queue
import smtplib
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from email.message import EmailMessage
from email.utils import formatdate
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qs, unquote, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from .._settings.config import Config
from .alerts import Alert

logger = logging.getLogger("scrapy_smartdedup")

TIMEOUT = 10
LAST_CALL = 3  # seconds that a closing crawl waits for alerts still on their way
_BACKLOG = 1000
_MAX_REDIRECTS = 5
_MOVED = (301, 302, 307, 308)


class _NoRedirects(HTTPRedirectHandler):
    """Refuses redirects.

    urllib would turn the POST into a GET, and take the login along to any host.
    """

    def redirect_request(self, *args: Any) -> None:
        return None


def post_to_webhook(url: str, alert: Alert) -> None:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    url = parts._replace(netloc=host).geturl()
    body = json.dumps({**alert._asdict(), "text": alert.message}).encode()
    for _attempt in range(_MAX_REDIRECTS + 1):
        headers = {"Content-Type": "application/json"}
        if login and urlsplit(url).netloc == host:
            headers["Authorization"] = "Basic " + b64encode(unquote(login).encode()).decode()
        if not (following := _post(Request(url, body, headers))):
            return
        if (target := urlsplit(following)).scheme not in ("https", urlsplit(url).scheme):
            raise ValueError(f"it redirects to the scheme {target.scheme!r}")
        # The path of a webhook is often its secret.
        logger.warning(
            "The webhook redirects to %r, so the alert is sent there. Check that it arrives, and "
            "set SMART_DEDUP_ALERT_WEBHOOK to the final address",
            target.hostname,
        )
        url = following
    raise ValueError("it redirects too many times")


def _post(request: Request) -> str | None:
    """Return where to send it instead, if it has not been taken."""
    try:
        build_opener(_NoRedirects).open(request, timeout=TIMEOUT).close()
    except HTTPError as answer:
        answer.close()
        if answer.code in _MOVED and (location := answer.headers.get("Location")):
            return urljoin(request.full_url, location)
        if answer.code != HTTPStatus.SEE_OTHER:  # which says that it was taken
            raise
    return None


def send_mail(config: Config, alert: Alert) -> None:
    server = urlsplit(config.alert_smtp or "")
    message = EmailMessage()
    message["Subject"] = f"[smartdedup] {alert.cause} {alert.site}".replace("=?", "= ?")[:200]
    message["From"] = config.alert_from
    message["To"] = ", ".join(config.alert_to)
    message["Date"] = formatdate()
    message.set_content(alert.message)
    tls = ssl.create_default_context(cafile=parse_qs(server.query).get("cafile", [None])[0])
    host, smtp = server.hostname or "", smtplib.SMTP
    if server.scheme == "smtps":
        smtp = partial(smtplib.SMTP_SSL, context=tls)  # type: ignore[assignment]
    default_port = {"smtp": 25, "smtps": 465}.get(server.scheme, 587)
    with smtp(
        host, server.port or default_port, local_hostname="localhost", timeout=TIMEOUT
    ) as link:
        # A password never travels in the clear.
        if server.scheme == "smtp+starttls" or (server.scheme == "smtp" and server.username):
            link.starttls(context=tls)
        if server.username:
            link.login(unquote(server.username), unquote(server.password or ""))
        link.send_message(message)


class _Sender(threading.Thread):
    def __init__(self, name: str, deliver: Callable[[Alert], None]) -> None:
        super().__init__(name=name, daemon=True)
        self._deliver = deliver
        self.alerts: queue.SimpleQueue[Alert | None] = queue.SimpleQueue()
        self.start()

    def run(self) -> None:
        while alert := self.alerts.get():
            try:
                self._deliver(alert)
            except Exception as error:  # whatever a receiver does, the next alert gets its try
                logger.warning("An alert could not be sent by %s: %r", self.name, error)


class AlertSenders:
    def __init__(self, config: Config) -> None:
        self._senders = []
        if config.alert_webhook:
            self._senders.append(_Sender("webhook", partial(post_to_webhook, config.alert_webhook)))
        if config.alert_smtp:
            self._senders.append(_Sender("mail", partial(send_mail, config)))

    def send(self, alert: Alert) -> None:
        for sender in self._senders:
            if sender.alerts.qsize() < _BACKLOG:
                sender.alerts.put(alert)

    def close(self) -> None:
        deadline = time.monotonic() + LAST_CALL
        for sender in self._senders:
            sender.alerts.put(None)
            sender.join(max(deadline - time.monotonic(), 0))
            if sender.is_alive():
                logger.warning("Not all alerts were sent by %s: it is too slow", sender.name)
