"""Carry alerts to a webhook and by mail, in threads, so that no receiver holds up the crawl."""

from __future__ import annotations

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
from urllib.parse import parse_qs, unquote, urlsplit
from urllib.request import Request, urlopen

from .._settings.config import Config
from .alerts import Alert

logger = logging.getLogger("scrapy_smartdedup")

TIMEOUT = 10
LAST_CALL = 3  # seconds that a closing crawl waits for alerts still on their way
_BACKLOG = 1000


def post_to_webhook(url: str, alert: Alert) -> None:
    parts = urlsplit(url)
    headers = {"Content-Type": "application/json"}
    login, _, host = parts.netloc.rpartition("@")
    if login:
        headers["Authorization"] = "Basic " + b64encode(unquote(login).encode()).decode()
    body = json.dumps({**alert._asdict(), "text": alert.message}).encode()
    urlopen(Request(parts._replace(netloc=host).geturl(), body, headers), timeout=TIMEOUT).close()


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


class _Courier(threading.Thread):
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


class Couriers:
    def __init__(self, config: Config) -> None:
        self._couriers = []
        if config.alert_webhook:
            self._couriers.append(
                _Courier("webhook", partial(post_to_webhook, config.alert_webhook))
            )
        if config.alert_smtp:
            self._couriers.append(_Courier("mail", partial(send_mail, config)))

    def send(self, alert: Alert) -> None:
        for courier in self._couriers:
            if courier.alerts.qsize() < _BACKLOG:
                courier.alerts.put(alert)

    def close(self) -> None:
        deadline = time.monotonic() + LAST_CALL
        for courier in self._couriers:
            courier.alerts.put(None)
            courier.join(max(deadline - time.monotonic(), 0))
            if courier.is_alive():
                logger.warning("Not all alerts were sent by %s: it is too slow", courier.name)
