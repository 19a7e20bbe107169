"""Small sites with faults that real ones have. Each shows item N's `text(N)` on its own page."""

import random
import re
from collections.abc import Callable
from hashlib import sha1
from itertools import combinations
from string import ascii_letters, digits
from typing import NamedTuple

from support.sites import page, prose, ticking


class SmallSite(NamedTuple):
    app: Callable
    own: list[str]  # for each item, a regex for the target of its own page
    real: int  # pages that a perfect crawl would fetch

    def lost(self, targets):
        listed = "\n".join(targets)
        return [own for own in self.own if not re.search(f"^{own}", listed, re.MULTILINE)]


def title(n):
    return " ".join(prose(("title", n), 1).split()[:3])


def titled(numbers, spell="/item/{}"):
    return [(spell.format(n), title(n)) for n in numbers]


def own_pages(size, spell="/item/{}"):
    return [re.escape(spell.format(n)) + r"\b" for n in range(size)]


def listing(visit, size, spell="/item/{}", *, blurb=lambda n: "", label=title, is_endless=False):
    """Ten to a page. An endless one repeats its last page."""
    asked, last = int(visit.query.get("page", 1)), (size - 1) // 10 + 1
    numbers = range(min(asked, last) * 10 - 10, min(min(asked, last) * 10, size))
    links = [(spell.format(n), label(n)) for n in numbers]
    links += [(f"/?page={asked + 1}", "next")] * (is_endless or asked < last)
    return page("".join(f"<p>{blurb(n)}</p>" for n in numbers), links)


def arrows_past_both_ends():
    names = prose("categories", 1).rstrip(".").split()

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [(f"/c/{name}?page=1", name) for name in names])
        if visit.path.startswith("/item/"):
            return page(prose(visit.number))
        name, at = visit.path[3:], int(visit.query["page"])
        if name not in names:
            return None
        first = names.index(name) * 15 + at * 5 - 5
        arrows = [(f"/c/{name}?page={at + step}", sign) for step, sign in [(-1, "«"), (1, "»")]]
        return page(f"Page {at}", titled(range(first, first + 5) if 1 <= at <= 3 else ()) + arrows)

    return SmallSite(app, own_pages(120), 145)


def fresh_tokens():
    pick = random.Random(1)

    def app(visit):
        if visit.path == "/":
            body = listing(visit, 120)
        else:
            others = random.Random(visit.number).sample(range(120), 3)
            body = page(prose(visit.number), [("/", "home"), *titled(others)])
        token = "".join(pick.choices(ascii_letters + digits, k=16))
        return re.sub(
            r'href="(.*?)"', lambda m: f'href="{m[1]}{"&" if "?" in m[1] else "?"}qz={token}"', body
        )

    return SmallSite(app, own_pages(120), 132)


def ids_that_look_like_sessions():
    ids = [sha1(b"%d" % n).hexdigest()[:24] for n in range(120)]

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/story?sid={one}", title(one)) for one in ids])
        return page(prose(visit.query["sid"]), ["/"])

    return SmallSite(app, [rf"/story\?sid={one}" for one in ids], 121)


def notes_shown_whole_on_the_listing():
    def app(visit):
        if visit.path == "/":
            spell = "/i.php?mod=note&n={}&lang=en"
            return listing(visit, 160, spell, blurb=prose, label=lambda n: "more")
        return page(prose(int(visit.query["n"])), ["/"])

    return SmallSite(app, [rf"/i\.php\?.*\bn={n}\b" for n in range(160)], 176)


def a_pager_that_repeats_its_last_page():
    def app(visit):
        return (
            listing(visit, 120, is_endless=True) if visit.path == "/" else page(prose(visit.number))
        )

    return SmallSite(ticking(app), own_pages(120), 132)


def add_to_cart():
    total = [0]

    def app(visit):
        at = int(visit.query.get("page", 1))
        numbers = range(at * 10 - 10, at * 10) if visit.path == "/" else [visit.number]
        body = listing(visit, 120) if visit.path == "/" else page(prose(visit.number, 3), ["/"])
        if visit.path != "/":
            numbers = [*numbers, *random.Random(visit.number).sample(range(120), 3)]
        here = f"{visit.path}?{f'page={at}&' * (at > 1)}"
        buttons = "".join(f'<a href="{here}add-to-cart={n}">Add to cart</a>' for n in numbers)
        notice = ""
        if added := visit.query.get("add-to-cart"):
            total[0] += 7 + int(added)
            notice = f"<aside>“{title(int(added))}” has been added to your cart.</aside>"
        return body.replace(
            "</body>", f"<nav>{buttons}</nav>{notice}<p>Total {total[0]}.00</p></body>"
        )

    return SmallSite(app, [rf"/item/{n}$" for n in range(120)], 132)


def reply_links():
    def app(visit):
        if visit.path == "/":
            return listing(visit, 100)
        comments = range(visit.number * 10, visit.number * 10 + visit.number % 9)
        thread = "".join(
            f"<section><b>{title(-c)}</b><p>{prose(-c, 1)}</p>"
            f'<a href="?replytocom={c}">Reply</a></section>'
            for c in comments
        )
        to = visit.query.get("replytocom")
        heading = f"<h3>Leave a reply{f' to {title(-int(to))}' if to else ''}</h3>"
        return page(prose(visit.number, 4) + thread + heading, ["/"])

    return SmallSite(app, [rf"/item/{n}$" for n in range(100)], 110)


def tags_toggled_in_a_segment():
    tags = prose("tags", 2).replace(".", "").split()[:12]

    def app(visit):
        if visit.path.startswith("/item/"):
            return page(prose(visit.number), ["/"])
        chosen = set(visit.path[10:].split(",")) - {""}
        toggles = "".join(
            f'<a href="/blog/tag/{",".join(sorted(chosen ^ {tag}))}">{tag}</a> ' for tag in tags
        )
        numbers = [n for n in range(120) if chosen <= set(random.Random(n).sample(tags, 5))]
        body = (
            page(f"{len(numbers)} posts", titled(numbers[:10])) if chosen else listing(visit, 120)
        )
        return body.replace("</body>", f"<nav>{toggles}</nav></body>")

    return SmallSite(app, own_pages(120), 144)


def job_ads_with_one_description():
    def app(visit):
        if visit.path == "/":
            return listing(visit, 120)
        return page(f"<h2>{title(visit.number)}</h2>{prose('the job', 10)}", ["/"])

    return SmallSite(app, own_pages(120), 132)


def a_diff_of_any_two_revisions():
    def app(visit):
        if visit.path == "/":
            return listing(visit, 100)
        n = visit.number
        if visit.path.startswith("/item/"):
            return page(prose(n, 8), [(f"/history/{n}", "history")])
        if visit.path.startswith("/history/"):
            return page(
                "", [(f"/diff/{n}?a={a}&b={b}", "diff") for a, b in combinations(range(8), 2)]
            )
        lines = prose(n, 8).split(".")[int(visit.query["a"]) : int(visit.query["b"])]
        return page("".join(f"<p>+ {line}</p>" for line in lines), [(f"/item/{n}", title(n))])

    return SmallSite(app, own_pages(100), 110)


def a_generated_maze():
    def app(visit):
        if visit.path.startswith("/archive/"):
            words = [prose((visit.path, k), 1).split()[:3] for k in range(5)]
            return page(
                prose(visit.path, 5), [("/archive/" + "/".join(w[:2]), " ".join(w)) for w in words]
            )
        if visit.path == "/":
            return listing(visit, 120).replace("</ul>", '<li><a href="/archive/">archive</a></ul>')
        return page(prose(visit.number), ["/"]) if visit.number is not None else None

    return SmallSite(app, own_pages(120), 132)


def a_random_column():
    pick = random.Random(2)

    def app(visit):
        if visit.path == "/week":
            week = int(visit.query["n"])
            body = page("Nothing planned", [(f"/week?n={week + 1}", "later")])
        elif visit.path == "/":
            body = listing(visit, 120).replace("</ul>", '<li><a href="/week?n=1">agenda</a></ul>')
        else:
            views = [(f"{visit.path}?view={name}", name) for name in ("print", "share", "cite")]
            body = page(prose(visit.number), views)
        return body.replace("</body>", f"<aside>{prose(pick.random())}</aside></body>")

    return SmallSite(app, [rf"/item/{n}$" for n in range(120)], 132)


def a_few_pages_translated():
    translated = random.Random(3).sample(range(150), 30)

    def app(visit):
        if visit.path == "/":
            return listing(visit, 150)
        is_own = visit.query and visit.number in translated
        return page(
            prose(visit.target if is_own else visit.path, 8), [(f"{visit.path}?lang=de", "Deutsch")]
        )

    return SmallSite(app, own_pages(150) + [rf"/item/{n}\?lang=de" for n in translated], 195)


def a_long_listing_of_bare_links():
    def app(visit):
        if visit.path != "/":
            return page(prose(visit.number))
        at = int(visit.query.get("page", 1))
        return page(
            "",
            [
                *(f"/item/{n}" for n in range(at * 3 - 3, at * 3)),
                *[(f"/?page={at + 1}", "next")] * (at < 50),
            ],
        )

    return SmallSite(app, own_pages(150), 200)


def rows_linked_by_their_number():
    def app(visit):
        if visit.path != "/rows":
            return (
                page(prose(visit.number), ["/rows"])
                if visit.number
                else page(prose("home"), [("/rows", "rows")])
            )
        order, after = visit.query.get("sort"), int(visit.query.get("after", 0))
        numbers = random.Random(order).sample(range(1, 121), 120) if order else range(1, 121)
        rows = "".join(
            f'<p><a href="/rows/{n}">{n}</a> {prose(n)}</p>' for n in numbers[after : after + 20]
        )
        links = [(f"/rows?sort={name}&after={after}", name) for name in ("name", "size", "age")]
        links += [(f"/rows?{f'sort={order}&' * bool(order)}after={after + 20}", "next")] * (
            after < 100
        )
        return page(rows, links)

    return SmallSite(app, [rf"/rows/{n}$" for n in range(1, 121)], 127)


SITES = [
    arrows_past_both_ends,
    fresh_tokens,
    ids_that_look_like_sessions,
    notes_shown_whole_on_the_listing,
    a_pager_that_repeats_its_last_page,
    add_to_cart,
    reply_links,
    tags_toggled_in_a_segment,
    job_ads_with_one_description,
    a_diff_of_any_two_revisions,
    a_generated_maze,
    a_random_column,
    rows_linked_by_their_number,
    a_few_pages_translated,
    a_long_listing_of_bare_links,
]
