"""A number or a parameter that every URL of a site has must not change what is fetched."""

import pytest
from support.sites import page, prose, ticking

from adaptive import small_sites, spellings
from adaptive.frugal import simulate
from adaptive.spellings import SPELLINGS, simulate_respelled
from adaptive.test_crawls import LITTLE, SIZE, catalogue, soft_404, trapped

FIXED = [spellings.under_a_numbered_folder, spellings.with_a_fixed_number]


@pytest.mark.parametrize("spell", SPELLINGS)
@pytest.mark.parametrize(
    "make", [small_sites.rows_linked_by_their_number, small_sites.a_generated_maze]
)
@pytest.mark.slow(runs=1)
def test_small_sites_end_and_lose_nothing(make, spell):
    site = make()
    crawl = simulate_respelled(site.app, spell, depth_first=True, budget=1500, allowance=150)
    assert crawl.ended
    assert site.lost(crawl.targets) == []


@pytest.mark.parametrize("spell", FIXED)
def test_items_that_differ_only_in_their_number(spell):
    crawl = simulate_respelled(catalogue(LITTLE["own number"]), spell, allowance=1000)
    assert sum(target.startswith("/item/") for target in crawl.targets) == SIZE


@pytest.mark.parametrize("spell", [*FIXED, spellings.under_a_year, spellings.with_a_token])
@pytest.mark.parametrize("kind", ["own number", "combination"])
@pytest.mark.slow(runs=4)
def test_a_chain_of_records(kind, spell):
    def app(visit):
        n = visit.number or 0
        link = f'<a href="/item/{n + 1}">next</a>' * (n < 100)
        return (LITTLE[kind](n) if n else page()).replace("</body>", link + "</body>")

    assert len(simulate_respelled(ticking(app), spell, allowance=1000).targets) == 101


@pytest.mark.parametrize("spell", [spellings.with_a_fixed_number, spellings.with_a_token])
def test_made_up_pages_are_found_out_though_every_link_has_a_query(spell):
    assert simulate_respelled(trapped(soft_404), spell, budget=1000).ended


def test_a_link_to_the_root_in_a_list():
    def app(visit):
        return page(prose(visit.path), ["/", "/a", "/b", "/c"])

    assert simulate(app, start="/start").targets == {"/start", "/", "/a", "/b", "/c"}
