"""The spiders of docs/recipes.md, run as they are printed, and the links of the manual."""

import json
import re
import secrets
from itertools import combinations
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from support.crawls import command, command_json
from support.sites import Reply, page, prose, redirect, tree

from .test_doc_examples import BLOCK, PAGES

DOCS = Path(__file__).parents[2] / "docs"
NAMES = prose("names", 4).replace(".", "").split()


@pytest.fixture
def recipe(crawl, tmp_path, monkeypatch):
    """Only the address of the site is changed."""

    def run(name, site, edit=str, **options):
        blocks = (block for _, _, block in BLOCK.findall((DOCS / "recipes.md").read_text()))
        source = next(block for block in blocks if f"class {name}(" in block)
        source = re.sub(r"https://\w+\.example/", site.url(), source)
        source = re.sub(r'"\w+\.example"', '"127.0.0.1"', source)
        (tmp_path / f"recipe_{name}.py").write_text(edit(source))
        own = re.search(r'start_urls = \["(.*)"\]', source)
        return crawl(own[1] if own else [], f"recipe_{name}.{name}", **options)

    monkeypatch.syspath_prepend(tmp_path)
    return run


@pytest.mark.slow(runs=0)
def test_a_shop(serve, recipe):
    def shop(visit):
        if visit.path.startswith("/product/"):
            name = visit.path[9:]
            text = f'<h1>{name}</h1><p>{prose(name)}</p><b class="price">{len(name)}.50</b>'
            return page(f'<div class="product">{text}</div>', [f"/?add-to-cart={name}", "/"])
        at, chosen = int(visit.query.get("page", 1)), visit.query.get("f", "")
        shown = (NAMES[len(chosen) :] + NAMES)[: len(NAMES)][8 * at - 8 : 8 * at]
        filters = ["".join(some) for some in combinations("abcdefgh", len(chosen) + 1)]
        links = [(f"/?f={one}", one) for one in filters if set(chosen) < set(one)]
        links += [(f"/?{f'f={chosen}&' * bool(chosen)}page={at + 1}", "Next")]
        return page("", [*((f"/product/{name}", name) for name in shown), *links])

    done = recipe("Shop", site := serve(shop))
    assert sorted(item["name"] for item in done.items) == sorted(NAMES)
    assert not any("add-to-cart" in target for target in site.hits)


def test_a_wiki(serve, recipe, tmp_path):
    names = prose("articles", 12).replace(".", "").split()

    def wiki(visit):
        views = [(f"{visit.path}?do={view}", view) for view in ("edit", "history", "print")]
        articles = [(f"/wiki/{name}", name) for name in names]
        return page(prose(visit.path, 5), articles if visit.path == "/" else views)

    first = recipe("Wiki", site := serve(wiki), allowance=0)
    assert "links of the spider's rules[0]" in first.log
    command("rules", first.folder / "wiki.jsonl", "-o", tmp_path / "rules")
    before = len(site.visits)
    second = recipe("Wiki", site, rules=str(tmp_path / "rules"), allowance=0)
    assert {f"/wiki/{name}" for name in names} <= {*first.pages} & {*second.pages}
    assert len(site.visits) - before < before < 3 * len(names)


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_login(serve, recipe, tmp_path, is_resumed):
    token, session = secrets.token_hex(8), f"session={secrets.token_hex(8)}"

    def members(visit):
        if dict(parse_qsl(visit.body.decode())) == {"user": "ann", "password": "x", "token": token}:
            return redirect("/p/1", **{"Set-Cookie": session})
        if visit.path == "/login":
            fields = f'<input name="token" value="{token}"><input type="password" name="password">'
            return page(f'<form method="post">{fields}</form>')
        if session not in visit.headers.get("Cookie", ""):
            return redirect("/login")
        return tree(20)(visit).replace("</ul>", '<a href="/logout">Sign out</a></ul>')

    site, pages = serve(members), set()
    options = {"arguments": {"user": "ann", "password": "x"}}
    if is_resumed:
        options |= {"JOBDIR": str(tmp_path / "job"), "CONCURRENT_REQUESTS": 2}
        pages |= {*recipe("Members", site, CLOSESPIDER_PAGECOUNT=8, clean=False, **options).pages}
        assert 0 < len(pages) < 20
    pages |= {*recipe("Members", site, **options).pages}
    assert pages - {"/login"} == {f"/p/{n}" for n in range(1, 21)}
    assert "/logout" not in site.hits


def test_a_browser(serve, recipe, chromium, tmp_path):
    notes = {f"#/note/{name}": prose(name, 4) for name in NAMES[:5]}
    script = f"""const notes = {json.dumps(notes)};
        const links = Object.keys(notes).map(to => `<li><a href="${{to}}">${{to.slice(7)}}</a>`);
        document.body.innerHTML = `<main><p>${{notes[location.hash] || "Notes"}}</p></main>`
            + `<ul>${{links.join("")}}</ul>`"""
    site = serve(lambda _: f"<!doctype html><body><script>{script}</script>")
    quiet = '"args": ["--disable-background-networking", "--disable-component-update"], "executable'
    done = recipe(
        "App", site, lambda s: s.replace('"executable', quiet), JOBDIR=str(tmp_path / "j")
    )
    assert {item["text"] for item in done.items} == {"Notes", *notes.values()}


def test_many_sites(serve, recipe, redis, tmp_path):
    def app(visit):
        if visit.path == "/robots.txt":
            return Reply("User-agent: *\nCrawl-delay: 0.5" * (visit.host == "s0.test"))
        return tree(5)(visit).replace("</ul>", '<a href="http://other.test/">Other</a></ul>')

    site = serve(app)
    (urls := tmp_path / "sites.txt").write_text(
        "\n".join(site.url("/p/1", f"s{n}.test") for n in range(12))
    )
    done = recipe("Sites", site, arguments={"urls": str(urls)}, redis_url=redis.url)
    assert len(done.items) == command_json("watch", redis.url)["total"]["items"] == 60


def test_the_links_of_the_manual_lead_somewhere():
    def anchors(file):
        titles = re.findall(r"^#+ (.*)", BLOCK.sub("", file.read_text("utf-8")), re.MULTILINE)
        plain = (re.sub(r"\]\(.*?\)|[^\w -]", "", title.lower()) for title in titles)
        return {title.replace(" ", "-") for title in plain}

    broken = []
    for file in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text("utf-8")):
            target = file.parent / path if path else file
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{file.name}: {path}#{anchor}")
    assert not broken
