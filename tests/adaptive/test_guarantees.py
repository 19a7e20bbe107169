"""The eight guarantees of docs/skipped.md, each on seeded random sites.

Every site also has an endless search, which uses up the allowance. Each test runs under the default
settings, and again with no allowance, where nothing is fetched by luck.
"""

import random
import re
from datetime import date, timedelta
from zlib import crc32

import pytest
from support.simulation import ORIGIN, follow_everything, simulate, whole_pages
from support.sites import Visit, page, prose

from adaptive.small_sites import title

NOTHING = page("Nothing to see here today")


def search(visit):
    """Ten filters in any combination, which never find anything."""
    chosen = set(visit.query)
    targets = {"&".join(f"{n}=1" for n in sorted(chosen | {name})) for name in "abcdefghijklmn"}
    picked = random.Random(visit.target).sample(sorted(targets), min(len(targets), 3))
    return page("No results", [(f"/search?{one}", "filter") for one in picked])


class Run:
    """Crawls in an order and at a width that the seed picks."""

    def __init__(self, seed, settings):
        self.seed, self.settings = seed, settings

    def __call__(self, app, spider=follow_everything, **options):
        def with_search(visit):
            return search(visit) if visit.path == "/search" else app(visit)

        def follows_search(response):
            return (follow_everything if "/search" in response.url else spider)(response)

        order = {
            "depth_first": self.seed % 2,
            "width": (1, 4, 16)[self.seed % 3],
            "seed": self.seed,
        }
        start = ["/", "/search"] if not self.settings else "/"
        crawl = simulate(
            with_search, follows_search, start=start, **order | self.settings | options
        )
        assert crawl.ended
        crawl.targets = {target for target in crawl.targets if not target.startswith("/search")}
        return crawl


@pytest.fixture(params=range(2), ids=["defaults", "frugal"])
def run(request):
    seed = 3 * len(request.node.originalname) + request.param
    return Run(seed, {"allowance": 0} if request.param else {})


# Under the defaults a crawl first spends the allowance, so a guarantee's side cases skip that.
FRUGAL_UNLESS_ALL = pytest.mark.slow(runs=1, first="frugal")


def spelling(seed):
    return ["/x/{}", "/x?n={}", "/index.php?do=show&k={}&lang=en"][seed % 3]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow(runs=2)
def test_1_a_site_with_under_a_thousand_pages_that_do_not_pay_is_fetched_whole(seed):
    pick, size = random.Random(seed), 990
    parents = [pick.randrange(max(n - pick.choice([1, 9, 900]), 0), n) for n in range(1, size)]
    targets = ["/", *(spelling(seed).format(n) for n in range(1, size))]
    children = {target: [] for target in targets}
    for child, parent in enumerate(parents, 1):
        children[targets[parent]].append(targets[child])
    texts = ["", "Nothing here", prose("again"), '<meta name="robots" content="noindex">']

    def app(visit):
        text = random.Random(visit.target).choice(texts)
        return page(text, children[visit.target]) if visit.target in children else None

    crawl = simulate(app, depth_first=seed % 2, seed=seed)
    assert crawl.ended
    assert crawl.targets == set(targets)


def test_1_and_a_trap_ends_soon_after_it():
    crawl = simulate(search, start="/search")
    assert crawl.ended
    assert 1000 < len(crawl.requests) < 1300


def test_1_the_allowance_can_be_given_by_domain():
    assert len(simulate(search, start="/search", allowance={"a.test": 0}).requests) < 500
    assert len(simulate(search, start="/search", allowance={"b.test": 0}).requests) > 1000


def test_2_what_the_spider_composed_is_fetched(run):
    size = random.Random(run.seed).randrange(100, 200)
    wanted = {spelling(run.seed).format(n) for n in range(size)}

    def spider(response):
        if response.url == ORIGIN + "/":
            yield from sorted(wanted)
        elif "&more" not in response.url:
            yield response.url + "&more"

    assert len(run(lambda _: NOTHING, spider).targets) == 1 + 2 * size


@FRUGAL_UNLESS_ALL
def test_2_but_an_endless_chain_of_composed_urls_is_cut(run):
    def spider(response):
        number = re.search(r"\d*(?=\D*$)", response.url)[0]
        yield spelling(run.seed).format(int(number or 0) + 1)

    assert 100 <= len(run(lambda _: NOTHING, spider).targets) < 1300


@pytest.mark.parametrize("value", ["{n}", "2024-01-{day:02}T{hour:02}:00", "{code}"])
@pytest.mark.slow(runs=2)
def test_3_any_new_value_of_a_spider_that_picks_its_pages_pays(run, value):
    """The value stands where the judge of pages does not look."""

    def app(visit):
        if visit.path == "/":
            return page("", ["/list"])
        if visit.path == "/list":
            return page("", [f"/p/{n}?view=a" for n in range(3)])
        n = visit.number
        mine = value.format(n=7 * n, day=n // 24 + 1, hour=n % 24, code=f"{hash((n, 1)):x}")
        later = [f"/p/{n + 3}?view=a"] * (n < 297)
        return page(f"Details <!-- {mine} -->", later)

    def spider(response):
        yield from ({"value": one} for one in response.xpath("//comment()").getall())
        yield from follow_everything(response)

    assert len(run(app, spider).items) == 300


@FRUGAL_UNLESS_ALL
def test_3_but_an_item_that_only_repeats_its_page_is_judged_as_that_page(run):
    def app(visit):
        if visit.path == "/":
            return page("", [(f"/p/{n}", title(n)) for n in range(30)])
        views = [
            (f"{visit.path}?view={crc32(visit.target.encode()) + k}", "view") for k in range(2)
        ]
        return page(f"<h2>{title(visit.number)}</h2>{prose(visit.number, 6)}", views)

    assert {f"/p/{n}" for n in range(30)} <= run(app, whole_pages).targets


def noindex(html):
    return html.replace("<body>", '<head><meta name="robots" content="noindex"></head><body>')


def test_3_a_price_in_a_long_text_is_fetched_even_under_noindex():
    def app(visit):
        if visit.path == "/":
            return page("", [(f"/p/{n}", title(n)) for n in range(100)])
        text = f"<h2>{title(visit.number)}</h2><p>{prose(visit.number, 6)}</p>"
        links = [(f"{visit.path}?show=other", "other")]
        offer = f"{text}<p>Now {1000 + 7 * visit.number} coins</p>"
        return noindex(page(offer, links)) if visit.query else page(text, links)

    assert len(simulate(app, whole_pages).items) == 201


def test_4_noindex_means_nothing_where_only_a_few_pages_lack_it():
    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [(f"/{name}", name) for name in ("about", "terms", "help")])
        if visit.path == "/help":
            return page(prose("help"), [(f"/p/{n}", title(n)) for n in range(100)])
        if visit.path.startswith("/p/"):
            return noindex(page(f"<h2>{title(visit.number)}</h2>{1000 + 7 * visit.number} lbs"))
        return page(prose(visit.path))

    assert len(simulate(app, follow_everything, allowance=0).targets) == 104


def test_4_every_link_on_a_paying_page_is_fetched(run):
    """Though they lead to pages with only a frame, and some have no title."""
    links = [(spelling(run.seed).format(n), title(n) if n % 2 else "more") for n in range(200)]
    home = page(prose("home"), random.Random(run.seed).sample(links, len(links)))

    def app(visit):
        return home if visit.path == "/" else page(f"<h2>{visit.target}</h2>", ["/"])

    assert len(run(app).targets) == 201


@FRUGAL_UNLESS_ALL
def test_4_so_is_the_next_page_of_a_paying_page(run):
    pick = random.Random(run.seed)
    lengths = {name: pick.choice([0, 0, 1, 9]) for name in prose(1, 4).replace(".", "").split()}
    spell = ["/c/{}?page={}", "/c/{}/page/{}", "/list?c={}&from={}"][run.seed % 3]

    def app(visit):
        if visit.path == "/":
            return page("", [(spell.format(name, 1), name) for name in lengths])
        name = next(name for name in lengths if name in visit.target)
        at = int(re.findall(r"\d+", visit.target)[0])
        return page(prose((name, at)) * (at <= lengths[name]), [spell.format(name, at + 1)])

    wanted = {spell.format(name, at + 1) for name in lengths for at in range(lengths[name])}
    assert wanted <= run(app).targets


@FRUGAL_UNLESS_ALL
def test_4_but_not_where_the_site_disowns_page_after_page(run):
    links = [(spelling(run.seed).format(n), title(n)) for n in range(2000)]
    home = page(prose("home"), links)
    assert len(run(lambda visit: home if visit.path == "/" else None).requests) < 1500


@pytest.mark.parametrize("levels", [3, 5])
@pytest.mark.slow(runs=2)
def test_5_a_kind_is_judged_by_where_it_leads(run, levels):
    """Records lie under several levels of listings that say nothing."""
    width = {3: 6, 5: 3}[levels]

    def app(visit):
        keys = visit.path.split("/")[1:-1]
        if len(keys) == levels:
            return page(prose(visit.path))
        names = prose((run.seed, len(keys)), 1).rstrip(".").split()[:width]
        return page("Choose one", [(f"{visit.path}{name}/", name) for name in names])

    records = [target for target in run(app).targets if target.count("/") > levels]
    assert len(records) == width**levels


@pytest.mark.parametrize(("days", "gap"), [(1, 399), (7, 57), (31, 36), (366, 36)])
@pytest.mark.slow(runs=3)
def test_6_a_dated_series_is_followed_over_a_gap(run, days, gap):
    first = date(1960, 1, 1) + timedelta(run.seed)
    busy = [first + timedelta(days * steps) for steps in (0, 1, gap + 1)]

    def app(visit):
        if visit.path == "/":
            return page(prose("home"), [f"/day/{first}"])
        day = date.fromisoformat(visit.path[5:])
        text = prose(day) if day in busy else "No matches"
        return page(text, [(f"/day/{day + timedelta(days)}", "Later")])

    assert {f"/day/{day}" for day in busy} <= run(app).targets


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


def test_7_a_part_that_never_matters_is_merged(run):
    crawl = run(with_marks(run.seed, lambda visit: prose(visit.path)))
    assert {target.partition("?")[0] for target in crawl.targets} >= {f"/p/{n}" for n in range(100)}
    assert len(crawl.targets) < 200


def test_7_a_part_that_matters_on_many_pages_is_not(run):
    def app(visit):
        if visit.path == "/":
            links = [f"/p/{n}?mark={k}x" for n in range(60) for k in range(n, n + 3)]
            return page(prose("home"), links)
        return page(prose(visit.path) + prose(visit.target) * (visit.number % 3 > 0))

    targets = run(app).targets
    assert all(f"/p/{n}?mark={n + 2}x" in targets for n in range(60) if n % 3)


@FRUGAL_UNLESS_ALL
def test_7_nor_is_a_list_of_pages_that_an_ignored_name_tells_apart(run):
    marked = with_marks(run.seed, lambda visit: prose(visit.path))

    def app(visit):
        if visit.path == "/story":
            return page(prose(visit.target))
        if visit.path != "/more":
            return (marked(visit) or page()).replace("</ul>", '<a href="/more?n=1">more</a></ul>')
        if (at := int(visit.query["n"])) < 20:  # so that the stories come after the proof
            return page(prose(at), [f"/more?n={at + 1}"])
        return page("", [(f"/story?mark={n}", title(-n)) for n in range(1, 41)])

    assert sum("/story" in target for target in run(app).targets) == 40


def test_8_what_is_skipped_is_parked_and_counted_and_the_summary_says_what_it_held(run):
    crawl = simulate(search, start="/search", seed=run.seed, **run.settings)
    linked = {
        href
        for target in crawl.targets
        for href in re.findall(r'href="(.*?)"', search(Visit(target, "GET", {}, b"")))
    }
    skipped = {href.replace("&amp;", "&") for href in linked} - set(crawl.requests)
    assert crawl.stats["smartdedup/parked"] == len(skipped) > 0
    assert f"a.test: {len(skipped):,} URLs left out. The last pages fetched of each" in crawl.log
    assert "smartdedup] WARNING" not in crawl.log


def test_8_slight_pages_that_are_left_out_are_a_warning():
    """Each page of this endless chain differs a little, so the crawl cannot know."""

    def app(visit):
        n = int(visit.query.get("n", 0))
        return page(f"Reading {hash((n, 1)) % 10**6}", [(f"/?n={n + 1}", "next")])

    crawl = simulate(app, allowance=100)
    assert crawl.ended
    warning = crawl.log[crawl.log.index("WARNING") :]
    assert "Real pages may be missing" in warning
    assert "/?n=#" in warning
    assert "-s SMART_DEDUP_ALLOWANCE=5000" in warning
