"""Django's admin, in Japanese, as a visitor who may only look. Each listing has filters, a date
hierarchy and sortable columns that combine freely, and each link to a record remembers them. The
prose is written in katakana, with no spaces. Added: a middleware that signs the visitor in.
"""

from __future__ import annotations

import zlib
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from realsites.prose import Prose
from realsites.site import Item, Site
from realsites.sites import _django

NAME = "djangoadmin"
KATAKANA = [chr(code) for code in range(0x30A2, 0x30F0)]

FILES = {
    "settings.py": _django.SETTINGS
    + """
INSTALLED_APPS += ["library"]
MIDDLEWARE += ["library.visitor.sign_in"]
LANGUAGE_CODE = "ja"
""",
    "urls.py": """\
from django.contrib import admin
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
""",
    "library/__init__.py": "",
    "library/visitor.py": """\
def sign_in(get_response):
    def middleware(request):
        from django.contrib.auth.models import User

        request.user = User.objects.get(username="visitor")
        return get_response(request)

    return middleware
""",
    "library/models.py": """\
from django.db import models


class Book(models.Model):
    title = models.CharField("題名", max_length=200)
    genre = models.CharField("分野", max_length=50)
    shelf = models.CharField("書棚", max_length=50)
    is_lent = models.BooleanField("貸出中")
    published = models.DateField("発行日")
    summary = models.TextField("概要")

    def __str__(self):
        return self.title
""",
    "library/admin.py": """\
from django.contrib import admin

from library.models import Book

admin.site.register(
    Book,
    list_display=["title", "genre", "shelf", "published"],
    list_filter=["genre", "shelf", "is_lent"],
    date_hierarchy="published",
    list_per_page=20,
)
""",
    "fill.py": """\
from django.contrib.auth.models import Permission, User
from django.contrib.contenttypes.models import ContentType
from django.db import connection

from library.models import Book

with connection.schema_editor() as editor:
    editor.create_model(Book)
Book.objects.bulk_create(Book(**fields) for fields in CONTENT)
kind = ContentType.objects.get_for_model(Book)
may_view = Permission.objects.get_or_create(codename="view_book", content_type=kind)[0]
User.objects.create(username="visitor", is_staff=True).user_permissions.add(may_view)
""",
}


def _japanese(text: str) -> str:
    """Each word becomes a few katakana, the same ones each time."""
    spelled = []
    for word in text.split():
        letters = word.rstrip(".").lower()
        codes = (zlib.crc32(f"{letters} {at}".encode()) for at in range(len(letters) // 3 + 1))
        spelled += [KATAKANA[code % len(KATAKANA)] for code in codes] + ["。"] * word.endswith(".")
    return "".join(spelled)


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, books, items = Prose(seed), [], []
    pick = prose.random
    genres, shelves = ([_japanese(prose.token()) for _ in range(count)] for count in (6, 4))
    for number in range(1, size + 1):
        items.append(
            item := Item(_japanese(prose.token()), rf"^/admin/library/book/{number}/change/")
        )
        books.append(
            {
                "id": number,
                "title": _japanese(prose.title()),
                "genre": pick.choice(genres),
                "shelf": pick.choice(shelves),
                "is_lent": pick.random() < 0.3,
                "published": str(date(2015, 1, 1) + timedelta(pick.randrange(3000))),
                "summary": f"{_japanese(prose.paragraph(3))}{item.token}。",
            }
        )
    _django.create(NAME, root, FILES, books)
    return items


SITE = Site(
    name=NAME,
    summary="Django's admin in Japanese: filters, dates and sort orders that every link remembers",
    port=18131,
    start="/admin/",
    hand_rule=r"^/admin/library/book/(\?p=\d+|\d+/change/.*)?$",
    build=build,
    serve=partial(_django.serve, NAME),
    pip=_django.PIP,
)
