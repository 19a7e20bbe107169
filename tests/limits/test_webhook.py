import json

import pytest
from support.sites import Reply

from scrapy_smartdedup import Alert
from scrapy_smartdedup._limits.senders import AlertSenders
from scrapy_smartdedup._settings.config import Config


def send(site):
    url = site.url("/hook").replace("://", "://ann:secret@")
    senders = AlertSenders(Config.read({"SMART_DEDUP_ALERT_WEBHOOK": url}))
    senders.send(Alert("quota", "a.test", "It is full"))
    senders.close()


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_the_alert_follows_a_redirect_and_the_login_stays_with_its_host(serve, caplog, status):
    other = serve(lambda _: "ok")
    moves = {"/hook": "/moved", "/moved": other.url("/final")}
    send(first := serve(lambda visit: Reply("", status, {"Location": moves[visit.path]})))
    assert ["Authorization" in visit.headers for visit in first.visits] == [True, True]
    (visit,) = other.visits
    assert (visit.method, json.loads(visit.body)["text"]) == ("POST", "It is full")
    assert "Authorization" not in visit.headers
    assert "The webhook redirects" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("status", "location", "posts", "is_lost"),
    [(307, "/hook", 6, True), (302, "nowhere:at-all", 1, True), (303, "/done", 1, False)],
)
def test_a_redirect_that_is_not_followed(serve, caplog, status, location, posts, is_lost):
    send(site := serve(lambda _: Reply("", status, {"Location": location})))
    assert len(site.visits) == posts
    assert ("could not be sent" in caplog.text) == is_lost
