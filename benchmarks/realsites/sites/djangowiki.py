"""django-wiki. Each article has a source, a history and a folder view, in the path alone."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from realsites.prose import Prose
from realsites.site import Item, Site
from realsites.sites import _django

NAME = "djangowiki"
FILES = {
    "settings.py": _django.SETTINGS
    + """
INSTALLED_APPS += [
    *("django.contrib.sites", "django.contrib.humanize", "django_nyt", "mptt", "sekizai"),
    *("sorl.thumbnail", "wiki", "wiki.plugins.attachments", "wiki.plugins.images"),
]
PROCESSORS += ["sekizai.context_processors.sekizai"]
SITE_ID = 1
""",
    "urls.py": """\
from django.urls import include, path

urlpatterns = [path("notifications/", include("django_nyt.urls")), path("", include("wiki.urls"))]
""",
    "fill.py": """\
from wiki.models import ArticleRevision, URLPath

pages = [URLPath.create_root(title="Home", content="Welcome.")]
for number, (title, slug, first, second) in enumerate(CONTENT):
    parent = URLPath.objects.get(pk=pages[0 if number < 8 else number % 8 + 1].pk)
    pages.append(page := URLPath.create_urlpath(parent, slug, title=title, content=first))
    revision = ArticleRevision()
    revision.inherit_predecessor(page.article)
    revision.content = second
    page.article.add_revision(revision)
""",
}


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, articles, items = Prose(seed), [], []
    for _ in range(size):
        slug = (title := prose.title()).lower().replace(" ", "-")
        items.append(item := Item(prose.token(), rf"/{slug}/($|[?#])"))
        text = prose.paragraph()
        articles.append([title, slug, text, f"{text}\n\n{prose.paragraph()} See {item.token}."])
    _django.create(NAME, root, FILES, articles)
    return items


SITE = Site(
    name=NAME,
    summary="django-wiki: articles in a tree, each with views that differ in the path only",
    port=18115,
    start="/",
    hand_rule=r"^(/[a-z-]+)*/$|^(/[a-z-]+)?/_dir/(\?page=\d+)?$",
    build=build,
    serve=partial(_django.serve, NAME),
    pip=[*_django.PIP, "wiki==0.12.1"],
)
