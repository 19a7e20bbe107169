from collections import Counter
from functools import partial

from support.sites import prose

from .base import FLAG, GeneratedSite, link, pager, shuffled, slug, title, with_query, word

TOPICS = range(1, 71)
PER_PAGE = 5


class Forum(GeneratedSite):
    """Each page of each topic is wanted. A post's own URL shows the page that it stands on."""

    CHOICES = (
        ("spelling", ("query", "path", "slug")),
        ("titles", ("own", "own", "few", "numbered")),
        ("pager", ("arrows", "window", "both")),
        ("has_short_replies", FLAG),
        ("has_permalinks", FLAG),
        ("has_quotes", FLAG),
        ("links_last_post", FLAG),
        ("has_orders", FLAG),
        ("links_next_topic", FLAG),
        ("has_print_view", FLAG),
    )

    def build(self):
        self.posts = {n: self.random.choice([1, 2, 3, 4, 7, 12, 30]) for n in TOPICS}
        self.board_of = {n: self.random.choice([1, 1, 1, 2, 3]) for n in TOPICS}
        self.views = Counter()
        pages = {(n, at // PER_PAGE + 1) for n in TOPICS for at in range(self.posts[n])}
        return self.route("/", self.home), [self.topic_url(*one) for one in sorted(pages)]

    def name(self, n):
        names = {"own": title(n), "few": title(n % 6), "numbered": f"Weekly thread {n}"}
        return names[self.design.titles]

    def spelled(self, what, n, at=1):
        name = slug(self.name(n)) if what == "topic" else what
        return {
            "query": with_query(f"/view{what}.php?{what[0]}={n}", start=(at - 1) * PER_PAGE),
            "path": f"/{what}/{n}/" + f"page/{at}/" * (at > 1),
            "slug": f"/{what}s/{name}.{n}/" + f"page-{at}" * (at > 1),
        }[self.design.spelling]

    def board_url(self, n, order="", at=1):
        target = with_query(self.spelled("forum", n, at), sort=order)
        return self.route(target, self.board, n, order, at)

    def topic_url(self, n, at=1):
        return self.route(self.spelled("topic", n, at), self.topic, n, at)

    def post_url(self, n, post):
        return self.route(self.spelled("post", 100 * n + post), self.topic, n, post // PER_PAGE + 1)

    def author(self, n, post):
        user = (7 * n + 3 * post) % 25 + 1
        return link(self.route(self.spelled("member", user), self.member, user), word(-user))

    def text(self, n, post):
        is_short = self.design.has_short_replies and post
        return title((n, post)) if is_short else prose((n, post))

    def home(self):
        boards = (link(self.board_url(n), title(("board", n))) for n in (1, 2, 3))
        return self.html("Forum", main="".join(f"<li>{one}</li>" for one in boards))

    def member(self, user):
        return self.html(word(-user), main=f"Joined 3 May 2019. Posts: {13 * user}")

    def login(self):
        return self.html("Log in", main='<form method="post">Who? <input type="password"></form>')

    def printed(self, n):
        posts = "".join(f"<p>{self.text(n, post)}</p>" for post in range(self.posts[n]))
        return self.html(self.name(n), main=posts)

    def board(self, board, order, at):
        design, rows = self.design, ""
        topics = shuffled([n for n in TOPICS if self.board_of[n] == board], order)
        for n in topics[(at - 1) * PER_PAGE :][:PER_PAGE]:
            last = link(self.post_url(n, self.posts[n] - 1), "»") * design.links_last_post
            cells = link(self.topic_url(n), self.name(n)), self.views[n], self.author(n, 0) + last
            rows += f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        orders = ("replies", "views", "author") * design.has_orders
        url_of = partial(self.board_url, board, order)
        return self.html(
            title(("board", board)),
            orders="".join(link(self.board_url(board, one), one) for one in orders),
            main=f"<table>{rows}</table>",
            pager=pager(design.pager, url_of, at, len(topics), PER_PAGE),
        )

    def topic(self, n, at):
        design, posts, tools = self.design, "", ""
        self.views[n] += 1
        for post in range(self.posts[n])[(at - 1) * PER_PAGE :][:PER_PAGE]:
            own = link(self.post_url(n, post), f"#{post + 1}") * design.has_permalinks
            quote = link(self.route(self.spelled("reply", 100 * n + post), self.login), "Quote")
            posts += f"<article><b>{self.author(n, post)}</b> {own}<p>{self.text(n, post)}</p>"
            posts += f"{quote * design.has_quotes}</article>"
        for other, label in ((n - 1, "Previous topic"), (n + 1, "Next topic")):
            if design.links_next_topic and other in TOPICS:
                tools += link(self.topic_url(other), label)
        if design.has_print_view:
            target = with_query(self.topic_url(n), print=1)
            tools += link(self.route(target, self.printed, n), "Print")
        return self.html(
            self.name(n),
            nav=link("/", "Index") + link(self.board_url(self.board_of[n]), "Board"),
            tools=tools,
            main=posts,
            pager=pager(design.pager, partial(self.topic_url, n), at, self.posts[n], PER_PAGE),
        )
