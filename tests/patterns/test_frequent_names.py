"""Routes that only their frequency tells from values and from junk."""

import random

import pytest
from support.sites import prose

from scrapy_smartdedup import UrlFilter


def words(seed, count):
    return [word + "o" for word in prose(seed, count // 8).replace(".", "").split()]


def kept(targets):
    urls = UrlFilter()
    return [target for target in targets if urls.keep("https://a.test" + target)]


@pytest.mark.parametrize("fixed", ["komanda", "equipe"])
def test_a_fixed_name_beside_values_keeps_its_routes(fixed):
    pick, owners, ends = random.Random(0), words(1, 800), ["keys", "hooks", "builds", "members"]
    firsts = [fixed if pick.random() < 0.05 else pick.choice(owners) for _ in range(20_000)]
    found = kept(f"/v2/{one}/{pick.choice(owners)}/{pick.choice(ends)}" for one in firsts)
    assert {one.split("/")[4] for one in found if one.split("/")[2] == fixed} == set(ends)
    assert len(found) < 200


def test_each_parameter_with_no_value_that_recurs_is_a_route():
    pick, buckets, operations = random.Random(0), words(1, 400), words(2, 48)
    queries = [one + pick.choice(["", "&limit=5"]) for one in pick.choices(operations, k=9000)]
    found = kept(f"/{pick.choice(buckets)}?{query}" for query in queries)
    assert {one.partition("?")[2] for one in found} >= {f"{one}&limit=5" for one in operations}
    assert len(found) < 250


def test_one_that_never_recurs_is_not():
    assert len(kept(f"/search?{word}" for word in words(3, 2000))) < 20
