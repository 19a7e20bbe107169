"""The six guarantees of docs/adaptive.md, each on seeded random sites."""

import random
import re

import pytest
from support.sites import page, prose

from adaptive.driver import follow_everything, whole_pages
from adaptive.simulation import ORIGIN, simulate
from adaptive.small_sites import title
from scrapy_smartdedup._learner.idle import IdleParts
from scrapy_smartdedup._learner.ledger import Ledger
from scrapy_smartdedup._learner.noise import Noise, digest_of
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.cache import CachedParser

pytestmark = pytest.mark.parametrize("seed", range(6))
parse = CachedParser(Aliases(guesses_sessions=False)).parse
NOTHING = page("Nothing to see here today")


def run(app, seed, spider=follow_everything, **options):
    """In an order and at a width that the seed picks."""
    pick = random.Random(seed)
    order = {"depth_first": pick.random() < 0.5, "width": pick.choice([1, 4, 16]), "seed": seed}
    crawl = simulate(app, spider, **order, **options)
    assert crawl.ended
    return crawl


def spelling(seed):
    return ["/x/{}", "/x?n={}", "/index.php?do=show&k={}&lang=en"][seed % 3]


def test_1_what_the_spider_composed_is_fetched(seed):
    size = random.Random(seed).randrange(150, 300)
    wanted = {spelling(seed).format(n) for n in range(size)}

    def spider(answer):
        if answer.url == ORIGIN + "/":
            yield from (ORIGIN + target for target in sorted(wanted))
        elif "&more" not in answer.url:
            yield answer.url + "&more"

    crawl = run(lambda _: NOTHING, seed, spider)
    assert len(crawl.targets) == 1 + 2 * size


def test_1_but_an_endless_chain_of_composed_urls_is_cut(seed):
    def spider(answer):
        number = re.search(r"\d*(?=\D*$)", answer.url)[0]
        yield ORIGIN + spelling(seed).format(int(number or 0) + 1)

    assert 100 <= len(run(lambda _: NOTHING, seed, spider).requests) < 150


def test_2_new_items_protect_their_kind(seed):
    sizes = prose(seed, 1).split()[: 2 + seed % 3]

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/p/{n}", title(n)) for n in range(60)])
        price = random.Random(visit.target).randrange(10, 20)
        links = [(f"{visit.path}?size={size}", size) for size in sizes]
        return page(f"<h2>{title(visit.number)}</h2>{prose(visit.number, 6)}<p>{price}</p>", links)

    def spider(answer):
        if "/p/" in answer.url:
            name, price = answer.root.xpath("//h2/text() | //p/text()")
            yield {"name": name, "price": int(price), "size": answer.url.partition("=")[2]}
        yield from follow_everything(answer)

    assert len(run(app, seed, spider, audit=0).items) == 60 * (1 + len(sizes))


def test_2_but_an_item_that_only_repeats_its_page_is_not_new(seed):
    def app(visit):
        if visit.path == "/":
            return page("", [(f"/p/{n}", title(n)) for n in range(60)])
        views = [(f"{visit.path}?view={name}", name) for name in ("print", "wide", "share")]
        return page(f"<h2>{title(visit.number)}</h2>{prose(visit.number, 6)}", views)

    def spider(answer):
        heading = answer.root.findtext(".//h2")
        yield {"url": answer.url, "title": heading, "text": answer.root.text_content()}
        yield from follow_everything(answer)

    assert len(run(app, seed, spider).requests) < 130  # of 241


def noindex(html):
    return html.replace("<body>", '<head><meta name="robots" content="noindex"></head><body>')


def with_a_view(view):
    """150 articles, each with one view that the site marks `noindex`."""

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/p/{n}", title(n)) for n in range(150)])
        text = f"<h2>{title(visit.number)}</h2><p>{prose(visit.number, 6)}</p>"
        links = [(f"{visit.path}?show=other", "other")]
        return noindex(page(view(text, visit.number), links)) if visit.query else page(text, links)

    return app


def test_2_a_price_in_a_long_text_is_new_even_under_noindex(seed):
    app = with_a_view(lambda text, n: f"{text}<p>Now {1000 + 7 * n} coins</p>")
    assert len(run(app, seed, whole_pages, audit=0).items) == 301


def test_2_a_new_word_or_price_in_a_short_text_that_is_run_together(seed):
    def app(visit):
        if visit.path == "/":
            return page("", [(f"/p/{n}", title(n)) for n in range(100)])
        price = 1000 + 7 * visit.number + bool(visit.query) * 3
        colour = prose(visit.target, 1).split()[0] if seed % 2 else f"{price} coins"
        text = f"<h2>{title(visit.number)}</h2><p>{prose(visit.number, 1)}</p><p>{colour}</p>"
        return page(text, [(f"{visit.path}?colour=other", "other")])

    assert len(run(app, seed, whole_pages, audit=0).items) == 201


def test_2_but_not_a_figure_on_a_disowned_view_of_something_else(seed):
    app = with_a_view(lambda _, n: f"<p>{prose('history', 6)}</p><p>{1000 + 7 * n} bytes</p>")
    assert len(run(app, seed, whole_pages, audit=0).requests) < 200  # of 301


def test_3_a_link_under_a_new_title_is_fetched(seed):
    links = [(spelling(seed).format(n), title(n)) for n in range(150)]
    junk = [(spelling(seed).format(n), "more") for n in range(1000, 1300)]
    home = page(prose("home"), random.Random(seed).sample(links + junk, 450))
    listing = page("", junk[:3])
    crawl = run(lambda visit: home if visit.path == "/" else listing, seed)
    assert len([target for target in crawl.targets if not re.search(r"\d{4}", target)]) == 151
    assert len(crawl.targets) < 400


def test_3_even_if_it_was_first_found_without_a_title(seed):
    targets = [f"/x/{word}" for word in prose(seed, 20).replace(".", "").split()]

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [*targets, "/list?page=1"])
        if visit.path == "/list" and (at := int(visit.query["page"])) < 17:
            rows = [(target, title(target)) for target in targets[at * 10 - 10 : at * 10]]
            return page(prose(at), [*rows, f"/list?page={at + 1}"])
        return page("", ["/"])

    assert set(targets) <= run(app, seed, audit=0).targets


def test_3_even_beside_a_longer_label_that_all_rows_have(seed):
    names = prose(seed, 20).replace(".", "").split()[:150]
    rows = [
        (spelling(seed).format(name), label)
        for n, name in enumerate(names)
        for label in random.Random(seed).sample([name, f"Posted on {n % 28 + 1} September"], 2)
    ]
    home = page(prose("home"), rows)
    crawl = run(lambda visit: home if visit.path == "/" else page("", ["/"]), seed, audit=0)
    assert len(crawl.targets) == 1 + len(set(names))


def test_3_but_not_where_the_site_disowns_page_after_page(seed):
    home = page(prose("home"), [(spelling(seed).format(n), title(n)) for n in range(300)])
    unwritten = '<meta name="robots" content="noindex">' + NOTHING if seed % 2 else None
    assert len(run(lambda v: home if v.path == "/" else unwritten, seed).requests) < 100


def test_4_the_next_page_of_a_paying_page_is_fetched(seed):
    pick = random.Random(seed)
    lengths = {
        name: pick.choice([0, 0, 0, 1, 9]) for name in prose(seed, 4).replace(".", "").split()
    }
    spell = ["/c/{}?page={}", "/c/{}/page/{}", "/list?c={}&from={}"][seed % 3]

    def app(visit):
        if visit.path == "/":
            return page("", [(spell.format(name, 1), name) for name in lengths])
        name = next(name for name in lengths if name in visit.target)
        at = int(re.findall(r"\d+", visit.target)[0])
        return page(prose((name, at)) * (at <= lengths[name]), [spell.format(name, at + 1)])

    wanted = {spell.format(name, at + 1) for name in lengths for at in range(lengths[name])}
    assert wanted <= run(app, seed, audit=0).targets


def with_marks(seed, content):
    """Each link has its own value of `mark`."""
    pick = random.Random(seed)

    def app(visit):
        if (visit.number or 0) >= 100:
            return None
        linked = (
            range(100) if visit.path == "/" else random.Random(visit.path).sample(range(100), 5)
        )
        rows = [(f"/p/{n}?mark={pick.getrandbits(30)}x", title(n)) for n in linked]
        return page(content(visit), rows)

    return app


def test_5_a_part_that_never_matters_is_merged(seed):
    crawl = run(with_marks(seed, lambda visit: prose(visit.path)), seed)
    assert crawl.learner.identity(crawl.parse(ORIGIN + "/p/1?mark=1")).text == ORIGIN + "/p/1"
    assert {target.partition("?")[0] for target in crawl.targets} >= {f"/p/{n}" for n in range(100)}


def test_5_also_when_most_pages_were_first_reached_under_one_value(seed):
    idle = IdleParts(ledger := Ledger(journalled=False), Noise(ledger))
    idle.suspect(["mark"])
    for n, first in enumerate(["same"] * (40 + seed) + list("abcde")):
        for value in (first, "other"):
            idle.observe(parse(f"{ORIGIN}/p/{n}?mark={value}"), b"%d" % n, has_paid=True)
    assert idle.identity(parse(ORIGIN + "/p/1?mark=1")).text == ORIGIN + "/p/1"


def test_5_also_when_unknown_noise_made_the_first_pairs_differ(seed):
    idle = IdleParts(ledger := Ledger(journalled=False), noise := Noise(ledger))
    idle.suspect(["mark"])
    for n in range(20):
        if n == 5 + seed:
            for _ in range(3):
                noise.compare({1: b"one thing happened"}, {1: b"and then another"}, "a", set())
            noise.confirm({1: b"a third headline"}, "b")
        for value in (f"v{n}", "other"):
            texts = noise.without({1: value.encode(), 2: b"%d" % n})
            idle.observe(parse(f"{ORIGIN}/p/{n}?mark={value}"), digest_of(texts), has_paid=True)
    assert idle.identity(parse(ORIGIN + "/p/1?mark=1")).text == ORIGIN + "/p/1"


def test_5_a_part_that_matters_on_many_pages_is_not(seed):
    def content(visit):
        return prose(visit.path) + f"<p>{visit.query.get('mark', '')[:3]}</p>" * (
            (visit.number or 0) % 3 > 0
        )

    crawl = simulate(with_marks(seed, content), seed=seed, budget=400, experiments=False)
    url = crawl.parse(ORIGIN + "/p/1?mark=1")
    assert crawl.learner.identity(url) == url


def test_5_nor_is_a_list_of_pages_that_an_idle_name_tells_apart(seed):
    marked = with_marks(seed, lambda visit: prose(visit.path))

    def app(visit):
        if visit.path == "/story":
            return page(prose(visit.target))
        if visit.path != "/more":
            return (marked(visit) or page()).replace("</ul>", '<a href="/more?n=1">more</a></ul>')
        if (at := int(visit.query["n"])) < 20:  # so that the stories come after the proof
            return page(prose(at), [f"/more?n={at + 1}"])
        return page("", [(f"/story?mark={n}", title(-n)) for n in range(1, 41)])

    assert sum("/story" in target for target in run(app, seed).targets) == 40


def test_6_what_is_not_fetched_is_parked_and_counted(seed):
    linked = set()

    def app(visit):
        chosen = set(visit.query) | {""}
        links = {
            "/?" + "&".join(f"{n}=1" for n in sorted(chosen - {""} | {name}))
            for name in "abcdefghij"
        }
        linked.update(links)
        return page(prose("listing"), sorted(links))

    crawl = run(app, seed)
    parked = [link.url.target for links in crawl.parked["a.test"].values() for link, _ in links]
    asked = {url.removeprefix(ORIGIN) for url in crawl.requests}
    assert linked <= asked | set(parked)
    audit = crawl.learner.audit("a.test", crawl.sizes("a.test"))
    assert audit.parked == len(parked) > 0
    assert audit.sampled > 0
