"""A mailing list's archive (HyperKitty). The trap is that every thread is repeated by a sorted
view, a view without scripts, an mbox export and a page for each message, and that every page
links to a sign-in and a sign-up page that carry its address. The views, URLs and templates are
stock. There is no Mailman behind the archive, and Gravatar is switched off.
"""

from __future__ import annotations

from base64 import b32encode
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from hashlib import sha1
from pathlib import Path
from textwrap import fill

from realsites.prose import Prose
from realsites.site import Item, Site
from realsites.sites import _django

NAME = "hyperkitty"
DOMAIN = "example.invalid"
LIST = r"^/list/talk(@|%40)example\.invalid/"
OPENED, DAYS = datetime(2022, 6, 15, tzinfo=UTC), 725
REPLIES = [0, 0, 0, 1, 1, 2, 3, 5]

FILES = {
    "settings.py": _django.SETTINGS
    + """
from mailmanclient.restbase.connection import Connection, MailmanConnectionError


def no_mailman(*args, **kwargs):
    raise MailmanConnectionError("this archive stands alone")


Connection.call = no_mailman
MAILMAN_REST_API_URL = MAILMAN_REST_API_USER = MAILMAN_REST_API_PASS = MAILMAN_ARCHIVER_KEY = ""
HYPERKITTY_BATCH_MODE = True
HYPERKITTY_ENABLE_GRAVATAR = False

INSTALLED_APPS = ["hyperkitty", "django_mailman3", *INSTALLED_APPS]
INSTALLED_APPS += (
    "django.contrib.sites django.contrib.humanize rest_framework django_gravatar compressor "
    "haystack django_extensions django_q allauth allauth.account allauth.socialaccount"
).split()
MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
PROCESSORS += ["django_mailman3.context_processors.common", "hyperkitty.context_processors.common"]
SITE_ID, USE_TZ, FILTER_VHOST = 1, True, False
LOGIN_URL, LOGOUT_URL = "account_login", "account_logout"
STATIC_ROOT, COMPRESS_ENABLED = ROOT / "static", False
HAYSTACK_CONNECTIONS = {"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}}
Q_CLUSTER = dict(orm="default", sync=True, timeout=300, retry=360)
""",
    "urls.py": """\
import datetime
from types import SimpleNamespace

from django.contrib import admin
from django.urls import include, path
from django.utils import timezone
from hyperkitty.lib import view_helpers
from hyperkitty.views import mlist, thread


# These modules read the system's clock, and would list one more empty month every month.
class Stopped(datetime.datetime):
    now = staticmethod(lambda: timezone.now().replace(tzinfo=None))


class StoppedDate(datetime.date):
    today = staticmethod(lambda: timezone.now().date())


clock = SimpleNamespace(**{**vars(datetime), "datetime": Stopped, "date": StoppedDate})
view_helpers.datetime = mlist.datetime = thread.datetime = clock

urlpatterns = [
    path("", include("hyperkitty.urls")),
    path("", include("django_mailman3.urls")),
    path("accounts/", include("allauth.urls")),
    path("admin/", admin.site.urls),
]
""",
    "fill.py": """\
from email.message import EmailMessage

from django.db import transaction
from hyperkitty.lib.analysis import compute_thread_order_and_depth
from hyperkitty.lib.incoming import add_to_list
from hyperkitty.models import Thread

with transaction.atomic():
    for headers, text in CONTENT:
        message = EmailMessage()
        for name, value in headers.items():
            message[name] = value
        message.set_content(text)
        add_to_list(headers["To"], message)
    for thread in Thread.objects.all():
        compute_thread_order_and_depth(thread)
""",
}


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose = Prose(seed)
    pick, between = prose.random.choice, prose.random.randint
    senders = [f"{prose.title()} <{prose.token()}@{DOMAIN}>" for _ in range(15)]
    messages, items = [], []
    for number, day in enumerate(sorted(between(0, DAYS) for _ in range(size))):
        token, subject, first = prose.token(), prose.title(), f"{number}.0@{DOMAIN}"
        for reply in range(pick(REPLIES) + 1):
            headers = {
                "From": pick(senders),
                "To": f"talk@{DOMAIN}",
                "Subject": f"Re: {subject}" if reply else subject,
                "Date": format_datetime(OPENED + timedelta(days=day, hours=3 * reply)),
                "Message-ID": f"<{number}.{reply}@{DOMAIN}>",
            }
            text = prose.paragraph(between(2, 6))
            if reply:
                headers["In-Reply-To"] = f"<{first}>"
            else:
                text += f" See {token}."
            messages.append((headers, fill(text)))
        thread = b32encode(sha1(first.encode()).digest()).decode()
        items.append(Item(token, rf"{LIST}thread/{thread}/($|[?#])"))
    _django.create(NAME, root, FILES, messages)
    return items


SITE = Site(
    name=NAME,
    summary="HyperKitty: mail threads among single messages, monthly lists and sign-in pages",
    port=18117,
    start=f"/list/talk@{DOMAIN}/",
    hand_rule=LIST + r"(\d{4}/\d+/(\?page=([2-9]|\d\d+))?|thread/\w+/)$",
    build=build,
    serve=partial(_django.serve, NAME),
    # HyperKitty 1.3.12 does not install beside the Django of `_django.PIP`.
    pip=[
        "Django==4.2.30",
        "gunicorn==23.0.0",
        "HyperKitty==1.3.12",
        "django-mailman3==1.3.15",
        "django-allauth==65.23.2",
        "django-haystack==3.4.0",
    ],
)
