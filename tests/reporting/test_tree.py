"""The tree of URLs in the report."""

from support.sites import prose

from scrapy_smartdedup._reporting.tree import NEW, PARKED, Forest, folded


def test_the_tree_shows_many_names_as_one():
    forest = Forest()
    for name in prose("names", 12).split():
        forest.leaf("a", f"http://a/wiki/{name}").own[NEW] += 1
        for view in ("edit", "print"):
            forest.leaf("a", f"http://a/wiki/{name}?do={view}&v=2").own[PARKED] += 1
    (wiki,) = folded(forest.roots["a"]).children.values()
    assert (wiki.label, wiki.counts) == ("/wiki/*", {NEW: 96, PARKED: 192})
    assert list(wiki.children) == ["?do=*&v=#"]
