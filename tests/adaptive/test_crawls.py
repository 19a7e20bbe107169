"""Real pages that say little must all arrive. Traps that only content shows must end."""

import gzip
import json
import random
import re
import secrets
from datetime import date
from hashlib import sha1
from itertools import count
from urllib.parse import urlencode

import brotli
import pytest
from scrapy import Request, Selector
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from support.crawls import BREADTH_FIRST
from support.simulation import follow_everything
from support.sites import Reply, Visit, page, prose, redirect, ticking, tree
from support.spiders import Follow

from adaptive.frugal import Frugal, simulate
from adaptive.small_sites import title
from scrapy_smartdedup._learner.rules.requests import learner_for
from scrapy_smartdedup._pages.noise import without
from scrapy_smartdedup._pages.page import read_markup
from scrapy_smartdedup._scrapy.crawl import crawl_of

SIZE = 120
ORDERS = pytest.mark.parametrize("order", [{}, BREADTH_FIRST], ids=["depth", "breadth"])
STOCK_SCHEDULER = {"SCHEDULER": "scrapy.core.scheduler.Scheduler"}


@pytest.fixture
def alone():
    return Frugal()


@pytest.fixture(autouse=True)
def no_allowance(crawl):
    crawl.defaults["allowance"] = 0


def number(n):
    return random.Random(n).randrange(10, 90_000)


def chinese(n):
    text = "".join(map(chr, random.Random(n).choices(range(0x4E00, 0x9FA5), k=12)))
    return Reply(
        page(text + "。").encode("gbk"), headers={"Content-Type": "text/html; charset=gbk"}
    )


def quoted(**data):
    return json.dumps(json.dumps(data))


def packed(name, pack):
    return lambda n: Reply(pack(page(prose(n)).encode()), headers={"Content-Encoding": name})


LITTLE = {
    "number": lambda n: page(f"Level: {number(n)}"),
    "own number": lambda n: page(f"Item {n}"),
    "picture": lambda n: page(f'<img src="/pictures/{n}.jpg">'),
    "json": lambda n: page(f'<script type="application/json">{{"size": {number(n)}}}</script>'),
    "inline json": lambda n: page(f'<script>var state = {{"name": "{prose(n, 1)}"}};</script>'),
    "pdf": lambda n: Reply(b"%PDF-1.4\0" + bytes([n]), headers={"Content-Type": "application/pdf"}),
    "json in a string": lambda n: page(f"<script>JSON.parse({quoted(size=number(n))})</script>"),
    "script literal": lambda n: page(f"<script>show({{name: '{prose(n, 1)}'}})</script>"),
    "background": lambda n: page(f'<p style="background: url(/pictures/{n}.jpg)"></p>'),
    "like a year": lambda n: page(f"{1890 + n} units"),
    "like a date": lambda n: page(f"Address 10.{n // 100}.{n // 10 % 10}.{n % 10}"),
    "combination": lambda n: page(f"<p>High {30 + n % 15}</p><p>Low {n // 15}</p>"),
    "gbk": chinese,
    "gzip": packed("gzip", gzip.compress),
    "brotli": packed("br", brotli.compress),
}
IN_CHAINS = [
    *("number", "picture", "json", "json in a string", "script literal", "background"),
    *("like a year", "like a date", "combination"),
]


def catalogue(item, spell="/item/{}", label=lambda n: "see", blurb=lambda n: "", size=SIZE):
    """Items behind a listing of ten to a page."""

    def app(visit):
        if visit.path == "/" and "file" not in visit.query:
            return page(prose("home"), ["/list?page=1"])
        if visit.path != "/list":
            return item(visit.number or int(visit.query["file"]))
        at = int(visit.query["page"])
        numbers = range(at * 10 - 9, at * 10 + 1)
        links = [(spell.format(n), label(n)) for n in numbers]
        links += [f"/list?page={at + 1}"] * (at * 10 < size)
        return page("".join(f"<p>{blurb(n)}</p>" for n in numbers), links)

    return ticking(app)


def found(done, start="/item/"):
    return len({target for target in done.pages if target.startswith(start)})


AS_BYTES = ("gbk", "gzip", "brotli")


@pytest.mark.parametrize(
    ("kind", "spell", "order"),
    [
        *((kind, "/item/{}", {}) for kind in LITTLE if kind not in (*AS_BYTES, *IN_CHAINS[3:])),
        *((kind, "/?file={}", BREADTH_FIRST) for kind in ("number", "own number", "picture")),
    ],
)
@pytest.mark.slow(runs=2)
def test_pages_that_say_little_all_arrive(alone, kind, spell, order):
    allowance = 1000 if kind == "own number" else 0  # such a page has only its frame
    done = alone.crawl(alone.serve(catalogue(LITTLE[kind], spell)).url(), allowance, **order)
    assert found(done, spell[:-2]) == SIZE


@pytest.mark.parametrize("kind", [*AS_BYTES, "pdf"])
@pytest.mark.slow(runs=2)
def test_and_so_they_do_through_scrapy(serve, crawl, kind):
    done = crawl(serve(catalogue(LITTLE[kind], "/?file={}", size=100)).url())
    assert found(done, "/?file") == 100


@pytest.mark.parametrize("kind", ["own number", *IN_CHAINS])
@pytest.mark.slow(runs=2)
def test_a_chain_of_such_pages_is_followed(alone, kind):
    def app(visit):
        n = visit.number or 0
        link = f'<a href="/item/{n + 1}">next</a></body>' if n < SIZE else "</body>"
        return (LITTLE[kind](n) if n else page()).replace("</body>", link)

    assert found(alone.crawl(alone.serve(ticking(app)).url())) == SIZE


def test_listed_items_that_often_equal_each_other(alone):
    site = alone.serve(
        catalogue(lambda n: page(f"In stock: {number(n) % 15 + 20}"), "/view?file={}")
    )
    assert found(alone.crawl(site.url()), "/view") == SIZE


def test_numbers_picked_by_two_parameters(alone):
    targets = [
        f"/data?town={town}&sort={n}" for town in prose(0).split()[:7] for n in "abcdefghijklmnop"
    ]

    def app(visit):
        return (
            page(prose(1, 20), targets)
            if visit.path == "/"
            else page(f"Rain: {number(visit.target)}")
        )

    assert found(alone.crawl(alone.serve(ticking(app)).url()), "/data") == len(targets)


@pytest.mark.parametrize(
    "values",
    [lambda at: 10 * number(at), lambda at: random.Random(at).choices(range(10), k=10)],
    ids=["one", "small"],
)
def test_a_json_api_of_numbers_paged_by_cursor(serve, crawl, values):
    cursors = [secrets.token_urlsafe(9) for _ in range(SIZE)]

    def app(visit):
        at = cursors.index(visit.query["after"]) + 1 if visit.query else 0
        body = {
            "values": values(at),
            "next": at < SIZE and f"/api?after={cursors[at]}",
        }
        return Reply(json.dumps(body), headers={"Content-Type": "application/json"})

    assert len(crawl(serve(app).url("/api")).pages) == SIZE + 1


@ORDERS
@pytest.mark.parametrize("spell", ["/item/{}", "/item?shelf=3&file={}"])
@pytest.mark.slow(runs=2)
def test_items_whose_whole_text_was_on_the_listing(alone, order, spell):
    site = alone.serve(catalogue(lambda n: page(prose(n)), spell, blurb=prose))
    assert found(alone.crawl(site.url(), **order), "/item") == SIZE


@ORDERS
def test_titled_items_that_need_many_parameters(alone, order):
    spell = "/index?option=content&view=article&file={}&menu=1"
    shop = catalogue(lambda n: page(prose(n)), spell, lambda n: prose(-n, 1)[:20], blurb=prose)
    assert found(alone.crawl(alone.serve(shop).url(), **order), "/index") == SIZE


@ORDERS
@pytest.mark.slow(runs=0)
def test_a_side_view_does_not_use_up_an_items_own_page(alone, order):
    names = prose("names", 15).replace(".", "").split()
    views = ["diff", "blame", "file", "log", "raw"]

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/{view}/{name}", view) for view in views for name in names])
        _, view, name = visit.path.split("/")
        return page(f"<h2>{view}</h2>{prose(name) * (view != 'log')}")

    assert found(alone.crawl(alone.serve(app).url(), 1000, **order), "/file/") == len(names)


@pytest.mark.slow(runs=0)
def test_two_good_views_of_a_name_do_not_open_its_empty_ones(alone):
    names = prose("names", 13).replace(".", "").split()[:100]
    views = ["talk", "notes", "print", "share"]

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/{name}", name) for name in names])
        *view, name = visit.path[1:].split("/")
        if not view:
            return page(prose(name, 8), [(f"/{view}/{name}", view) for view in views])
        return page(prose(visit.path) * (view[0] in views[:2]))

    done = alone.crawl(alone.serve(app).url(), **BREADTH_FIRST)
    assert found(done, "/talk/") == found(done, "/notes/") == 100
    assert len(done.pages) < 400  # of 501


@pytest.mark.parametrize("dead", [None, page("Leer"), redirect("/")], ids=["404", "200", "302"])
@pytest.mark.slow(runs=0)
def test_a_range_of_ids_with_one_in_twenty_alive(alone, dead):
    alive = set(random.Random(5).sample(range(1, 301), 15))

    def app(visit):
        if visit.path == "/":
            return page("", [f"/item/{n}" for n in range(1, 301)])
        return page(prose(visit.number)) if visit.number in alive else dead

    assert {f"/item/{n}" for n in alive} <= alone.crawl(alone.serve(app).url(), 1000).targets


def with_spell(app, answer, start=60):
    visits = count()
    return lambda visit: answer(visit) if start <= next(visits) < start + 70 else app(visit)


@pytest.mark.slow(runs=0)
def test_a_spell_of_503s(serve, crawl):
    site = serve(with_spell(catalogue(lambda n: page(prose(n))), lambda _: Reply("Busy", 503)))
    assert found(crawl(site.url(), clean=False)) == SIZE


def test_503s_at_the_first_pages_of_a_kind(serve, crawl):
    def app(visit):
        if visit.path == "/":
            return page("", [f"/item/{n}" for n in range(12)])
        return Reply("", 503) if site.hits[visit.target] == 1 else page(prose(visit.number))

    site = serve(app)
    assert found(crawl(site.url(), RETRY_TIMES=0, clean=False)) == 12


WALLS = {
    "login": lambda _: page('Please identify yourself <input type="password">'),
    "challenge": lambda _: Reply(page("Checking your browser"), 403),
    "challenge with an id": lambda _: page(f"Checking your browser. Ray {secrets.token_hex(8)}"),
    "redirect": lambda visit: page("Log in") if visit.path == "/login" else redirect("/login"),
}


def items_on_one_page(visit):
    if visit.path == "/":
        return page(prose("home"), [f"/item/{n}" for n in range(SIZE)])
    return page(prose(visit.number))


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.slow(runs=1)
def test_pages_behind_a_passing_wall_are_fetched_again(serve, crawl, wall):
    done = crawl(serve(ticking(with_spell(items_on_one_page, WALLS[wall]))).url())
    assert {prose(n) for n in range(SIZE)} <= {item["text"] for item in done.items}


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize(("start", "has_clock"), [(1, True), (5, False), (8, True), (33, False)])
@pytest.mark.slow(runs=2)
def test_wherever_the_wall_meets_the_experiments(alone, wall, start, has_clock):
    """A page that is fetched twice, once behind the wall, must not make its content noise."""
    app = with_spell(items_on_one_page, WALLS[wall], start)
    done = alone.crawl(alone.serve(ticking(app) if has_clock else app).url(), 1000)
    assert {prose(n) for n in range(SIZE)} <= {item["text"] for item in done.items}


@pytest.mark.parametrize("seconds", [0, 2], ids=["one page", "a while"])
@pytest.mark.slow(runs=1)
def test_a_wall_in_a_listing_does_not_end_it(serve, crawl, seconds):
    shop, began = catalogue(lambda n: page(prose(n)), blurb=lambda n: prose(-n, 1)), []

    def app(visit):
        if visit.target == "/list?page=6" and not began:
            began.append(visit.at)
        is_walled = began and visit.at <= began[0] + seconds
        return page('Who are you? <input type="password">') if is_walled else shop(visit)

    done = crawl(serve(app).url())
    assert {prose(n) for n in range(1, SIZE + 1)} <= {item["text"] for item in done.items}


@ORDERS
def test_a_lone_item_behind_the_wall_that_a_listing_met(alone, order):
    shop = catalogue(lambda n: page(prose(n)), blurb=lambda n: prose(-n, 1))
    behind = {"/list?page=6", "/item/47"}

    def app(visit):
        if visit.target in behind:
            behind.remove(visit.target)
            return page('Who are you? <input type="password">')
        return shop(visit)

    done = alone.crawl(alone.serve(app).url(), **order)
    assert {prose(n) for n in range(1, SIZE + 1)} <= {item["text"] for item in done.items}


@pytest.mark.slow(runs=0)
def test_a_control_that_is_always_refused_is_not_tried_on_every_page(alone):
    def item(n):
        return page(f'{prose(n)}<p class="tools"><a href="/edit/{n}">Edit</a></p>')

    shop = catalogue(item, size=300)
    site = alone.serve(lambda visit: Reply("", 403) if "edit" in visit.path else shop(visit))
    done = alone.crawl(site.url())
    assert found(done) == 300
    assert len({target for target in done.requests if "edit" in target}) < 150


def test_a_login_form_on_every_page_is_no_wall(serve, crawl):
    site = serve(catalogue(lambda n: page(f'{prose(n)}<input type="password">')))
    assert found(crawl(site.url(), experiments=False)) == SIZE
    assert max(site.hits.values()) == 1


@pytest.mark.parametrize("depth_first", [False, True])
def test_a_script_that_also_serves_the_login_page_is_no_wall(depth_first):
    """Most of these entries have no text, and none is kept from the visitor."""
    names = [prose(n, 1).split()[0] for n in range(60)]

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [("/index.php?do=login", "Log in")])
        if "login" in visit.target:
            links = [(f"/index.php?entry={name}", name) for name in names]
            return page('Who are you? <input type="password">', links)
        name = visit.target.rpartition("=")[2]
        return page(prose(name) if names.index(name) % 10 == 0 else f"Nothing yet on {name}")

    crawl = simulate(app, depth_first=depth_first)
    assert {f"/index.php?entry={name}" for name in names} <= crawl.targets
    assert "gave only a login" not in crawl.log


@pytest.mark.slow(runs=0)
def test_items_whose_links_carry_their_place_in_a_listing(alone):
    def app(visit):
        if visit.path != "/":
            return page(prose(visit.path))
        places = [(n, by, number(f"{n}{by}")) for by in range(4) for n in range(SIZE)]
        return page("", [f"/item/{n}?from={by}&at={at}" for n, by, at in sorted(places)])

    done = alone.crawl(alone.serve(app).url())
    assert len({item["text"] for item in done.items}) == SIZE + 1


def test_a_view_that_only_a_few_pages_have_text_for(alone):
    translated = set(random.Random(3).sample(range(100), 25))

    def app(visit):
        if visit.path == "/":
            return page("", [f"/doc/{n}" for n in range(100)])
        is_own = visit.query and visit.number in translated
        return page(prose(visit.target if is_own else visit.path, 8), [visit.path + "?lang=de"])

    assert {f"/doc/{n}?lang=de" for n in translated} <= set(
        alone.crawl(alone.serve(app).url()).pages
    )


@ORDERS
@pytest.mark.slow(runs=1)
def test_views_of_a_titled_page_are_parked_whichever_way_its_hash_is_spelled(alone, order):
    names = prose("names", 13).replace(".", "").split()[:100]
    hashes = {sha1(name.encode()).hexdigest(): name for name in names}

    def app(visit):
        if visit.path == "/":
            return page("", [(f"/page?name={name}", name) for name in names])
        if name := visit.query.get("name"):
            whole = sha1(name.encode()).hexdigest()
            views = [(f"/{view}/{whole[:n]}", view) for view in ("info", "raw") for n in (10, 40)]
            return page(prose(name, 8), [*views, (f"/blame/{name}", "blame")])
        last = visit.path.rpartition("/")[2]
        name = next((name for whole, name in hashes.items() if whole.startswith(last)), last)
        return page(f"<p>Stored as {secrets.token_hex(8)}</p>{prose(name, 8)}")

    done = alone.crawl(alone.serve(app).url(), **order)
    assert found(done, "/page") == 100
    assert len(done.pages) < 500  # of 601


@pytest.mark.parametrize(
    ("spell", "order"),
    [
        ("/calendar?year={:%Y}&month={:%m}", {}),
        ("/calendar/{:%Y}/{:%m}", BREADTH_FIRST),
        ("/calendar/{:%Y}/{:%B}", {}),
    ],
)
@pytest.mark.slow(runs=0)
def test_events_behind_empty_months_and_their_empty_days(alone, order, spell):
    months = [date(2020 + n // 12, n % 12 + 1, 1) for n in range(-200, 200)]
    at_month = {spell.format(month, month): at for at, month in enumerate(months)}
    busy = {200, 202, 208, 222, 197, 187}

    def app(visit):
        if visit.path == "/" or visit.path.startswith("/event/"):
            return page(prose(visit.path), [spell.format(months[200], months[200])])
        if (at := at_month.get(visit.target)) is None:
            return page("A quiet day")
        day = "&day={}" if visit.query else "/{:02}"
        links = [(visit.target + day.format(n), n) for n in range(1, 29)]
        links += [(f"/event/{at}", prose(-at, 1))] * (at in busy)
        return page("", [*links, *(spell.format(m, m) for m in months[at - 1 : at + 2 : 2])])

    site = alone.serve(app)
    done = alone.crawl(site.url(), **order)
    assert found(done, "/event/") == len(busy)
    assert len(done.requests) <= 1500


@pytest.mark.slow(runs=0)
def test_months_are_walked_after_years_in_the_same_long_spelling_were_empty(alone):
    def at(view, year, month=1):
        return f"/{view}?year={year}&month={month}&day=1&hour=0&minute=0"

    def app(visit):
        if not visit.query:
            return page(prose("home"), [at("year", 2021)])
        year, month = int(visit.query["year"]), int(visit.query["month"])
        if visit.path == "/year":
            days = [at("day", year, n) for n in range(1, 13)]
            return page("", [*days, at("year", year + 1), *["/now"] * (year == 2040)])
        is_busy = visit.path == "/month" and year == 2020 and month <= 12
        return page(prose(month) * is_busy, [at("month", year, month + 1)] * is_busy)

    start = "/month?year=2020&month=1"
    site = alone.serve(lambda visit: redirect(start) if visit.path == "/now" else app(visit))
    assert found(alone.crawl(site.url()), "/month?") == 13


REAL = 20
FACETS = {
    name: prose(name).replace(".", "").split()[:2]
    for name in "colour size brand cut sort fit".split()
}


def endless_pages(visit):
    at = min(int(visit.query.get("page", 1)), REAL // 10)
    links = [(f"/item/{n}", prose(-n, 1)) for n in range(at * 10 - 10, at * 10)]
    after = int(visit.query.get("page", 1)) + 1
    return page(
        f"Page {after - 1}. Rows {after * 10 - 19} to {after * 10 - 10}",
        [*links, f"/trap?page={after}"],
    )


def facets(visit):
    numbers = [n for n in range(REAL) if all(number(f"{n}{v}") % 3 for v in visit.query.values())]
    links = [(f"/item/{n}", prose(-n, 1)) for n in numbers]
    for name, values in FACETS.items():
        links += [("/trap?" + urlencode({**visit.query, name: value}), value) for value in values]
    return page(f"{len(numbers)} results", links)


def soft_404(visit):
    if visit.path == "/trap":
        return page("", [*(f"/item/{n}" for n in range(REAL)), "/gone"])
    fresh = ["".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=9)) for _ in range(3)]
    links = [(f"/{fresh[0]}", fresh[0]), f"/{fresh[1]}/{fresh[2]}", f"/x/{secrets.token_hex(5)}"]
    return page(f"Sorry, {visit.path} was not found", links)


def soft_404_with_titles(visit):
    if visit.path == "/trap":
        return soft_404(visit)
    fresh = [prose(secrets.token_hex(4), 1).split()[:2] for _ in range(4)]
    links = [("/trap/" + "-".join(words), " ".join(words)) for words in fresh]
    links += [f"/go?{fresh[0][0]}=1"]
    return page(f"We could not find that. Request ID: {secrets.token_urlsafe(9)}", links)


def empty_calendar(visit):
    if not visit.query:
        return page("", [*(f"/item/{n}" for n in range(REAL)), "/trap?week=2600"])
    week = int(visit.query["week"])
    return page(f"Week {week}: no events", [f"/trap?week={week + step}" for step in (-1, 1)])


def trapped(trap):
    def app(visit):
        if visit.path == "/":
            return page(prose("home"), ["/trap"])
        return page(prose(visit.number), ["/"]) if visit.path.startswith("/item/") else trap(visit)

    return ticking(app)


TRAPS = [endless_pages, facets, soft_404, soft_404_with_titles, empty_calendar]


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.slow(runs=1)
def test_traps_that_only_content_shows_breadth_first(alone, trap):
    done = alone.crawl(alone.serve(trapped(trap)).url(), **BREADTH_FIRST)
    assert found(done) == REAL
    assert len(done.requests) <= 700


@pytest.mark.parametrize("trap", [facets, soft_404])
@pytest.mark.slow(runs=0)
def test_traps_that_only_content_shows(serve, crawl, trap):
    site = serve(trapped(trap))
    done = crawl(site.url(), "WithErrback")
    assert found(done) == REAL
    assert len(site.visits) <= 700
    assert not any("failed" in item for item in done.items)


def test_a_slow_headline_is_noise_though_noise_was_most_of_the_first_page():
    answers = count()

    def app(visit):
        answer = next(answers)
        body = page(prose(visit.path), [f"/item/{n}" for n in range(SIZE) if visit.path == "/"])
        noise = f"<header>{prose(answer // 41)}</header><aside>{prose(-answer - 1, 4)}</aside>"
        return body.replace("<h1>", noise + "<h1>")

    def without_noise(crawler):
        learner = crawl_of(crawler).context.shared(learner_for)
        answers = [app(Visit("/item/1", "GET", {}, b"")) for _ in range(100)][::99]
        pages = [read_markup(Selector(text=answer).root) for answer in answers]
        return [without(one.texts, learner.noise_of("a.test")) for one in pages]

    one, later = simulate(app, width=1, report=without_noise).report
    assert one == later


@pytest.mark.slow(runs=2)
def test_the_summary_says_what_stayed_parked(serve, crawl, any_store):
    done = crawl(serve(views(200)).url(), **any_store)
    assert f"{done.stats['smartdedup/parked']:,} URLs left out" in done.log
    assert "SMART_DEDUP_ALLOW=[" in done.log


def views(size):
    """The home page again, under many names."""
    links = [f"/?view={word}" for word in prose(size, size // 8).split()]
    home = page(prose("home"), links)
    return lambda visit: home.replace('href="', 'href="#', size) if visit.query else home


def test_the_summary_says_how_sure_the_audit_is(serve, crawl):
    done = crawl(serve(views(400)).url(), audit=0.05)
    assert "None of 62 sampled was new: with 95% confidence under 5% of them are" in done.log


@pytest.mark.parametrize(
    "settings",
    [STOCK_SCHEDULER, {"ADDONS": {}, "DUPEFILTER_CLASS": "scrapy_smartdedup.SmartDupeFilter"}],
    ids=["another scheduler", "dupefilter alone"],
)
@pytest.mark.slow(runs=0)
def test_the_mode_works_without_our_scheduler(serve, crawl, settings):
    done = crawl(serve(trapped(facets)).url(), "WithErrback", **settings)
    assert found(done) == REAL
    assert not any("failed" in item for item in done.items)
    assert done.log.count("runs without some of its parts") == 1
    assert done.stats["smartdedup/release/probe"] > 0


def test_under_another_scheduler_a_released_request_is_fetched(serve, crawl):
    done = crawl(serve(views(400)).url(), arguments={"listen": True}, **STOCK_SCHEDULER)
    released = {one["url"] for one in done.decisions if one["action"] == "release"}
    assert released
    assert released <= {item["url"] for item in done.items}


def test_a_redirect_is_not_lost_behind_a_parked_twin(serve, crawl):
    junk = views(400)
    home = junk(Visit("/", "GET", {}, b""))
    twin = re.findall(r'href="(.*?)"', home)[200]

    def app(visit):
        if visit.path == "/go":
            return redirect(twin)
        return (
            home.replace("</ul>", '<a href="/go">go</a></ul>')
            if visit.target == "/"
            else junk(visit)
        )

    done = crawl(serve(app).url(), **BREADTH_FIRST)
    assert twin in done.pages
    assert len(done.pages) < 100


@pytest.mark.parametrize(
    ("options", "is_parked"),
    [
        ({}, True),
        ({"meta": {"hop": 1, "playwright": True}}, True),
        ({"meta": {"title": "x", "smart_dedup": True}}, True),
        ({"method": "POST"}, False),
        ({"cb_kwargs": {"country": "de"}}, True),
        ({"meta": {"source": "shop"}}, True),
        ({"meta": {"smart_dedup": False}}, False),
    ],
    ids=str,
)
@pytest.mark.slow(runs=2)
def test_the_spiders_author_knows_best(serve, crawl, options, is_parked):
    done = crawl(serve(views(80)).url(), arguments={"request_options": options})
    assert (len(done.pages) < 81) == is_parked


@pytest.mark.parametrize("where", ["meta", "cb_kwargs"])
def test_a_request_that_carries_half_an_item_is_never_parked(where):
    def spider(response):
        for n, href in enumerate(follow_everything(response)):
            yield response.follow(href, **{where: {"name": f"Product {n}"}})

    assert len(simulate(views(80), spider).pages) == 81


class Marking(Follow):
    def item(self, response):
        response.meta["smart_dedup_fruitful"] = True
        return super().item(response)


@pytest.mark.slow(runs=0)
def test_a_spider_can_mark_a_page_as_fruitful(serve, crawl):
    assert len(crawl(serve(views(80)).url(), "adaptive.test_crawls.Marking").pages) == 81


class TwoRules(CrawlSpider):
    name = "rules"
    rules = [Rule(LinkExtractor(restrict_text=label), "keep") for label in ("junk", "real")]

    def keep(self, response):
        yield {"url": response.url}


def test_rules_of_a_crawlspider_are_different_kinds(serve, crawl):
    """Real pages are too few here for probes to find them among the junk."""
    words = prose("views", 25).replace(".", "").split()
    links = [(f"/?view={word}", "real" if n >= 197 else "junk") for n, word in enumerate(words)]
    site = serve(
        lambda v: page(prose(v.target if v.query.get("view") in words[197:] else ""), links)
    )
    done = crawl(site.url(), "adaptive.test_crawls.TwoRules", **BREADTH_FIRST)
    assert {target for target, _ in links[197:]} <= set(done.pages)
    assert len(done.pages) < 100


class Whole(Follow):
    def parse(self, response):
        yield {**self.item(response), "kept": [response.request.priority, response.meta.get("hop")]}
        for target in self.targets(response):
            options = {"headers": {"X-Mine": "é"}, "meta": {"hop": 7}, "priority": 5}
            yield Request(response.urljoin(target), **options)


@pytest.mark.slow(runs=2)
def test_a_parked_request_comes_back_whole_and_uses_no_quota(serve, crawl, any_store):
    site = serve(views(400))
    done = crawl(
        site.url(), "adaptive.test_crawls.Whole", site_quota=200, experiments=False, **any_store
    )
    assert done.stats["smartdedup/release/probe"] > 0
    assert "smartdedup/drop/quota" not in done.stats
    assert all(item["kept"] == [5, 7] for item in done.items[1:])
    assert all(visit.headers["X-Mine"] == "Ã©" for visit in site.visits[1:])


class Products(Follow):
    def parse(self, response):
        if "/item/" in response.url:
            yield self.item(response)
        yield from response.follow_all(self.targets(response))


def test_items_as_evidence_give_a_tighter_crawl(serve, crawl):
    shop = catalogue(lambda n: page(prose(n), [f"/talk/{n}"]))
    site = serve(lambda visit: page(prose(visit.path)) if "talk" in visit.path else shop(visit))
    assert found(crawl(site.url(), "adaptive.test_crawls.Products", evidence="items")) == SIZE
    assert sum("talk" in target for target in site.hits) < SIZE / 2


@pytest.mark.parametrize("mirror", ["www.a.test", "127.0.0.1"])
def test_mirrors_are_learned(serve, crawl, mirror):
    def app(visit):
        links = [site.url(f"/p/{n}", host) for n in range(100) for host in ("a.test", mirror)]
        return page(prose(visit.path), links if visit.path == "/" else [])

    site = serve(ticking(app))
    done = crawl(site.url("/", "a.test"))
    assert found(done, "/p/") == 100
    assert len(site.visits) < 135


@pytest.mark.parametrize("are_equal", [True, False])
def test_default_documents_are_learned(serve, crawl, are_equal):
    def app(visit):
        links = [f"/d{n}/{leaf}" for n in range(100) for leaf in ("", "index.html")]
        subject = visit.path.removesuffix("index.html") if are_equal else visit.path
        return page(prose(subject), links if visit.path == "/" else [])

    done = crawl(serve(app).url())
    assert len({item["text"] for item in done.items}) == (101 if are_equal else 201)
    assert (len(done.pages) < 135) == are_equal


@pytest.mark.parametrize("withheld", [False, True])
def test_a_repeat_is_flagged_or_withheld(serve, crawl, withheld):
    site = serve(ticking(lambda visit: page(prose(visit.path == "/other"), ["/other", "/again"])))
    done = crawl(site.url(), "WithErrback", drop_repeats=withheld)
    repeats = {item["url"]: item["repeats"] for item in done.items}
    expected = {site.url(): None, site.url("/other"): None}
    assert repeats == (expected if withheld else {**expected, site.url("/again"): site.url()})


def test_equal_pages_whose_links_lead_to_different_places_are_no_repeats():
    def app(visit):
        if visit.path == "/":
            return page(prose("home"), ["/old/", "/new/"])
        is_index = visit.path.endswith("/")
        return page("", [f"{n}.html" for n in range(30)]) if is_index else page(prose(visit.path))

    assert len(simulate(app, drop_repeats=True).pages) == 63


def test_sites_are_judged_apart(serve, crawl):
    junk = views(80)
    site = serve(
        lambda v: junk(v) if v.host == "a.test" else junk(v).replace(prose("home"), prose(v.target))
    )
    done = crawl([site.url("/", "a.test"), site.url("/", "b.test")])
    assert sum("b.test" in item["url"] for item in done.items) == 81
    assert sum("a.test" in item["url"] for item in done.items) < 50


def test_a_site_with_no_traps_loses_nothing(serve, crawl):
    done = crawl(serve(tree(300)).url("/p/1"))
    assert len(done.pages) == 300
    assert done.stats["smartdedup/parked"] == 0


@pytest.mark.engine
@pytest.mark.parametrize("wall", [Reply("", 503), page("Please log in")], ids=["503", "login"])
def test_a_wall_that_stays_is_seen_once_and_reported(serve, crawl, wall):
    def app(visit):
        if visit.path == "/":
            return page("", [f"/item/{n}" for n in range(30)])
        return wall if 10 <= visit.number < 20 else page(prose(visit.number))

    site = serve(app)
    done = crawl(site.url(), "WithErrback", CONCURRENT_REQUESTS=1, RETRY_TIMES=0, clean=False)
    assert len(done.items) == 31
    assert "10 URLs gave only a login" in done.log


@pytest.mark.engine
def test_a_page_behind_a_redirect_is_fetched_again_after_503s(serve, crawl):
    def app(visit):
        if visit.path == "/":
            return page("", [f"/item/{n}" for n in range(20)])
        if not visit.path.endswith("/"):
            return redirect(visit.path + "/")
        is_down = visit.number == 9 and site.hits[visit.target] <= 3
        return Reply("", 503) if is_down else page(prose(visit.number))

    site = serve(app)
    assert found(crawl(site.url(), CONCURRENT_REQUESTS=1, clean=False)) == 20


@pytest.mark.parametrize("frame", ["Not found what you need?", '<input type="password">'])
def test_a_listing_is_not_taken_for_an_error_by_its_frame(alone, frame):
    def app(visit):
        n = int(visit.query["page"])
        names = [(f"#{k}", prose((n, k), 1)) for k in range(3)]
        return page(frame, names + [f"/members?page={n + 1}"] * (n < 60))

    assert len(alone.crawl(alone.serve(app).url("/members?page=1")).pages) == 60


def test_known_products_in_new_combinations_are_no_news(alone):
    def app(visit):
        n = int(visit.query["page"])
        rows = range(10 * n, 10 * n + 10) if n < 3 else random.Random(n).sample(range(30), 4)
        products = "".join(f"<p>{prose(k, 1)}</p><p>Price {20 + 3 * k}.99</p>" for k in rows)
        return page(products, [f"/shop?page={n + 1}"])

    assert len(alone.crawl(alone.serve(app).url("/shop?page=0")).pages) < 400


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow(runs=1)
def test_made_up_titles_are_found_out_though_they_pass_for_noise(seed):
    app = trapped(soft_404_with_titles)
    assert simulate(app, depth_first=True, width=16, seed=seed, budget=1000).ended


@pytest.mark.parametrize("seed", [4, 6])
def test_a_site_that_answers_any_id_is_no_maze_without_fresh_links(seed):
    assert (
        len(simulate(tree(300), start="/p/1", depth_first=True, width=16, seed=seed).pages) == 300
    )


def test_tabs_with_figures_of_their_own_are_no_filters_of_the_list_beside_them():
    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [(f"/p/{n}", title(n)) for n in range(60)])
        cells = (f"<td>{n}</td>" for n in random.Random(visit.target).choices(range(60), k=4))
        tabs = (f'<a href="{visit.path}?tab={one}">{one}</a>' for one in ("one", "two", "six"))
        similar = [(f"/p/{n}", title(n)) for n in random.Random(visit.path).sample(range(60), 4)]
        body = f"<table><tr>{''.join(cells)}</tr></table><nav>{''.join(tabs)}</nav>"
        return page(f"<h2>{title(visit.number)}</h2>{body}", similar)

    assert len(simulate(app).targets) == 1 + 4 * 60
