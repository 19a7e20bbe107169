"""The proof that a site ignores a part of its URLs."""

from support.simulation import ORIGIN

from scrapy_smartdedup._learner.idle import IdleParts
from scrapy_smartdedup._learner.ledger import Ledger
from scrapy_smartdedup._learner.noise import Noise, digest_of
from scrapy_smartdedup._urls.aliases import Aliases
from scrapy_smartdedup._urls.canonical import CachedParser

parse = CachedParser(Aliases(guesses_sessions=False)).parse


def test_it_is_found_when_most_pages_were_first_reached_under_one_value():
    idle = IdleParts(ledger := Ledger(journalled=False), Noise(ledger))
    idle.suspect(["mark"])
    for n, first in enumerate(["same"] * 40 + list("abcde")):
        for value in (first, "other"):
            idle.observe(parse(f"{ORIGIN}/p/{n}?mark={value}"), b"%d" % n, has_paid=True)
    assert idle.identity(parse(ORIGIN + "/p/1?mark=1")).text == ORIGIN + "/p/1"


def test_it_is_found_when_unknown_noise_made_the_first_pairs_differ():
    idle = IdleParts(ledger := Ledger(journalled=False), noise := Noise(ledger))
    idle.suspect(["mark"])
    for n in range(20):
        if n == 5:
            for _ in range(3):
                noise.compare({1: b"one thing happened"}, {1: b"and then another"}, "a", set())
            noise.confirm({1: b"a third headline"}, "b")
        for value in (f"v{n}", "other"):
            texts = noise.without({1: value.encode(), 2: b"%d" % n})
            idle.observe(parse(f"{ORIGIN}/p/{n}?mark={value}"), digest_of(texts), has_paid=True)
    assert idle.identity(parse(ORIGIN + "/p/1?mark=1")).text == ORIGIN + "/p/1"
