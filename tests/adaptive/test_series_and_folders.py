"""How a month or a folder is spelled, or first reached, must not cut off what lies behind it."""

from hashlib import sha1
from urllib.parse import parse_qs, quote, unquote

import pytest
from support.sites import page, prose

from adaptive.frugal import simulate
from adaptive.generated.base import slug, title

ORDERS = pytest.mark.parametrize("depth_first", [False, True], ids=["breadth", "depth"])
TODAY = 2024 * 12 + 5
BUSY = {TODAY - 20, TODAY + 15, TODAY + 30}


def month(at):
    return f"/calendar?month={at % 12 + 1}&year={at // 12}"


def calendar(home):
    """Today's month and its neighbours are empty. `home` is the HTML of the first page."""

    def app(visit):
        if visit.path != "/calendar":
            return home if visit.path == "/" else page(prose(visit.path))
        query = visit.query
        at = int(query["year"]) * 12 + int(query["month"]) - 1 if query else TODAY
        arrows = f'<a href="{month(at - 1)}">&lt;</a> <b><a href="{month(at + 1)}">&gt;</a></b>'
        return page(arrows, [(f"/event/{at}", prose(-at, 1))] * (at in BUSY))

    return app


def events(crawl):
    assert crawl.ended
    return {int(one.split("/")[2]) for one in crawl.targets if one.startswith("/event/")}


@ORDERS
@pytest.mark.slow(runs=1)
def test_a_calendar_that_opens_with_no_date_in_its_url(depth_first):
    crawl = simulate(calendar(""), start="/calendar", depth_first=depth_first, audit=0)
    assert events(crawl) == BUSY


@pytest.mark.parametrize("ahead", [range(3, 4), range(3, 12)], ids=["fetched", "parked"])
@pytest.mark.slow(runs=1)
def test_months_that_another_link_reached_first(ahead):
    def app(visit):
        if visit.path == "/":
            notes = [(f"/note/{n}", prose(n, 1)) for n in ahead]
            return page(prose("home"), [(month(TODAY), prose("calendar", 1)), *notes])
        if visit.path.startswith("/note/"):
            return page(prose(visit.path) + f'<a href="{month(TODAY + visit.number)}">»</a>')
        return calendar("")(visit)

    assert events(simulate(app, audit=0, width=1)) == BUSY


@ORDERS
@pytest.mark.parametrize("spell", ["/browse?dir={}", "/browse?dir={}&v=list", "/browse/dir/{}"])
@pytest.mark.parametrize("is_loop", [False, True], ids=["tree", "loop"])
@pytest.mark.slow(runs=2)
def test_a_repeated_folder_name_in_a_value(spell, is_loop, depth_first):
    def app(visit):
        if visit.path.startswith("/file/"):
            return page(prose(visit.path))
        _, _, query = visit.target.partition("?")
        folder = parse_qs(query)["dir"][0] if query else unquote(visit.path.split("/")[3])
        depth = 1 if is_loop else folder.count("/")
        below = spell.format(quote(folder + "/app", safe=""))
        files = [(f"/file/{n}", prose(n, 1)) for n in range(5)] * (depth == 9)
        links = f'<a href="{below}">app</a>' * (depth < 9)
        return page(links, files)

    crawl = simulate(app, start=spell.format("src"), depth_first=depth_first, audit=0, budget=1000)
    assert crawl.ended
    assert sum(one.startswith("/file/") for one in crawl.targets) == (0 if is_loop else 5)


@ORDERS
def test_a_folder_at_every_revision_is_not_fetched_whole_each_time(depth_first):
    revisions = [sha1(bytes([n])).hexdigest() for n in range(20)]

    def files(numbers, revision):
        return [(f"/file/{slug(title(n))}?rev={revision}", title(n)) for n in numbers]

    def app(visit):
        revision = visit.query.get("rev")
        if visit.path == "/":
            return page("Log", [(f"/commit?rev={one}", title(one)) for one in revisions])
        if visit.path == "/commit":
            first = 3 * revisions.index(revision)
            folder = f'<p><a href="/folder?rev={revision}">Browse</a></p>'
            return page(prose(revision) + folder, files(range(first, first + 3), revision))
        if visit.path == "/folder":
            return page(f"Files at {revision}", files(range(60), revision))
        return page(f"<h1>{revision}</h1>{prose(visit.path)}")

    crawl = simulate(app, depth_first=depth_first, audit=0)
    fetched = [one.partition("?")[0] for one in crawl.targets if one.startswith("/file/")]
    assert crawl.ended
    assert len(set(fetched)) == 60
    assert len(fetched) < 400  # of 1,200


def test_numbered_folders_are_not_given_up_with_a_loop_of_named_ones():
    def listing(names):
        return page("".join(f'<p><a href="{name}/">{name}/</a></p>' for name in names))

    def app(visit):
        parts = visit.path.split("/")[1:-1]
        if parts[:1] != ["tiles"]:  # every other name leads back to the same folder
            return listing(["amber", "birch", "cedar", "delta", *["tiles"] * (not parts)])
        return listing("12") if len(parts) < 5 else page(prose(visit.path))

    crawl = simulate(app, audit=0)
    assert crawl.ended
    assert sum(one.startswith("/tiles/") and one.count("/") == 6 for one in crawl.targets) == 16
