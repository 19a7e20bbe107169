"""A forum (django-machina). Each post has a link of its own into its topic, each member has
pages of posts, and the sign-in page is linked from everywhere with another `next`.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

from realsites.prose import Prose
from realsites.site import Item, Site
from realsites.sites import _django

NAME = "forum"
FILES = {
    "settings.py": _django.SETTINGS
    + """
from machina import MACHINA_MAIN_TEMPLATE_DIR

INSTALLED_APPS += ["mptt", "haystack", "widget_tweaks", "machina"] + [
    "machina.apps.forum" + part
    for part in (
        " _conversation _conversation.forum_attachments _conversation.forum_polls _feeds"
        " _moderation _search _tracking _member _permission"
    ).split(" ")
]
MIDDLEWARE += ["machina.apps.forum_permission.middleware.ForumPermissionMiddleware"]
PROCESSORS += ["machina.core.context_processors.metadata"]
TEMPLATES[0]["DIRS"] += [MACHINA_MAIN_TEMPLATE_DIR]
MEMORY = dict(BACKEND="django.core.cache.backends.locmem.LocMemCache")
CACHES = dict(default=MEMORY, machina_attachments=MEMORY)
HAYSTACK_CONNECTIONS = dict(default=dict(ENGINE="haystack.backends.simple_backend.SimpleEngine"))
LOGIN_URL = "/admin/login/"
""",
    "urls.py": """\
from django.contrib import admin
from django.urls import include, path

urlpatterns = [path("admin/", admin.site.urls), path("", include("machina.urls"))]
""",
    "fill.py": """\
from django.contrib.auth.models import User
from machina.apps.forum.models import Forum
from machina.apps.forum_conversation.models import Post, Topic
from machina.apps.forum_permission.shortcuts import assign_perm
from django.contrib.auth.models import AnonymousUser

forums = [Forum.objects.create(name=name, type=0) for name in CONTENT["forums"]]
users = [User.objects.create(username=name) for name in CONTENT["users"]]
for right in ("can_see_forum", "can_read_forum"):
    assign_perm(right, AnonymousUser())
for number, (subject, posts) in enumerate(CONTENT["topics"]):
    forum, poster = forums[number % len(forums)], users[posts[0][0]]
    topic = Topic.objects.create(forum=forum, poster=poster, subject=subject, type=0, status=0)
    for at, (user, text) in enumerate(posts):
        title = "Re: " * bool(at) + subject
        Post.objects.create(topic=topic, poster=users[user], subject=title, content=text)
""",
}
USERS = 12


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, topics, items = Prose(seed), [], []
    for number in range(1, size + 1):
        items.append(item := Item(prose.token(), rf"/topic/[\w-]+-{number}/($|[?#])"))
        texts = [prose.paragraph(2) for _ in range(prose.random.randint(1, 6))]
        texts[0] += f" {prose.paragraph()} See {item.token}."
        topics.append([prose.title(), [(prose.random.randrange(USERS), text) for text in texts]])
    forums, users = [prose.title() for _ in range(3)], [prose.token() for _ in range(USERS)]
    _django.create(NAME, root, FILES, {"forums": forums, "users": users, "topics": topics})
    return items


SITE = Site(
    name=NAME,
    summary="django-machina: topics among links to single posts and members' pages",
    port=18113,
    start="/",
    hand_rule=r"^/forum/[\w-]+/(\?page=\d+|topic/[\w-]+/)?$",
    build=build,
    serve=partial(_django.serve, NAME),
    pip=[*_django.PIP, "django-machina==1.3.1", "setuptools<80"],
)
