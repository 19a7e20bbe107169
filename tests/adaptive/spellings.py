"""Other ways in which a small site might spell its URLs. Its pages and links stay the same."""

import random
import re
from dataclasses import replace
from html import escape, unescape
from itertools import count
from string import ascii_lowercase, digits
from urllib.parse import urljoin
from zlib import crc32

from adaptive.frugal import simulate


def _with(target, pair):
    return f"{target}{'&' if '?' in target else '?'}{pair}"


def under_a_numbered_folder(target, **_):
    return "/v2/shop/7" + target


def under_a_year(target, **_):
    return "/2019" + target


def with_a_fixed_number(target, **_):
    return _with(target, "site=3")


def with_its_position(target, page, position, **_):
    return _with(target, f"via=b{crc32(page.partition('?')[0].encode()) % 97}.{position}")


def with_a_token(target, answer, **_):
    token = "".join(random.Random(answer).choices(ascii_lowercase + digits, k=14))
    return _with(target, f"zk={token}")


SPELLINGS = [
    under_a_numbered_folder,
    under_a_year,
    with_a_fixed_number,
    with_its_position,
    with_a_token,
]
_ADDED = re.compile(r"^/v2/shop/7|^/2019|[?&](site|via|zk)=[^&]*")


def _plain(target):
    plain = _ADDED.sub("", target)
    return plain if "?" in plain else plain.replace("&", "?", 1)


def simulate_respelled(app, spell, **options):
    """The crawl's `targets` are in the site's own spelling."""
    answers = count(1)

    def respelled(visit):
        page, answer, positions = _plain(visit.target), next(answers), count()

        def link(found):
            target = urljoin(page, unescape(found[1]))
            shown = spell(target, page=page, position=next(positions), answer=answer)
            return f'href="{escape(shown)}"'

        reply = app(replace(visit, target=page))
        return re.sub('href="(.*?)"', link, reply) if isinstance(reply, str) else reply

    crawl = simulate(respelled, start=spell("/", page="", position=0, answer=0), **options)
    crawl.targets = set(map(_plain, crawl.targets))
    return crawl
