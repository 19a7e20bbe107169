"""Arrange a site's URLs as a tree of folders and sets of parameters, in bounded memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from statistics import median

from .._urls.shapes import masked, widened

NEW, FETCHED, PARKED, DROPPED, FAILED = STATES = ("new", "fetched", "parked", "dropped", "failed")
EXPERIMENTS = "(experiments)"
MAX_NODES = 30_000  # over all sites; past it, a site's tree gains only its wildcards
_MAX_DEPTH = 5
_MAX_PARAMETERS = 8
_MAX_CHILDREN = 60
_FEW_CHILDREN = 10  # are all shown; among more, the small ones are shown as one
_ANY_NAME, _ANY_QUERY = "/*", "?**"


@dataclass(slots=True)
class Node:
    label: str  # `/segment` or `?query`
    own: Counter[str] = field(default_factory=Counter)  # URLs that end here, by state
    example: str = ""
    children: dict[str, Node] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)  # with its children's, once folded

    @property
    def size(self) -> int:
        return self.counts.total()


def _common(label: str, other: str) -> str:
    return widened(label, other) if label != other and label[0] == "?" else label


class Forest:
    def __init__(self) -> None:
        self.roots: dict[str, Node] = {}
        self._nodes = 0

    def leaf(self, site: str, url: str, *, is_experiment: bool = False) -> Node:
        path, _, query = url.partition("://")[2].partition("#")[0].partition("?")
        segments = path.split("/")[1:] or [""]
        node = self.roots.get(site) or self.roots.setdefault(site, Node(""))
        if is_experiment:  # its address may be made up
            return node.children.setdefault(EXPERIMENTS, Node(EXPERIMENTS))
        for segment in segments[:_MAX_DEPTH]:
            node = self._child(node, name := "/" + masked(segment), name, _ANY_NAME)
        if len(segments) > _MAX_DEPTH:
            node = self._child(node, "/**", "/**", "/**")
        if query:
            parts = (part.partition("=") for part in query.split("&")[:_MAX_PARAMETERS])
            pairs = dict(sorted((masked(name), masked(value)) for name, _, value in parts))
            label = "?" + "&".join(map("=".join, pairs.items()))
            node = self._child(node, "?" + "&".join(pairs), label, _ANY_QUERY)
        node.example = node.example or url
        return node

    def _child(self, node: Node, key: str, label: str, any_other: str) -> Node:
        if key not in node.children:
            if len(node.children) >= _MAX_CHILDREN or self._nodes >= MAX_NODES:
                key = label = any_other
            self._nodes += key not in node.children
            return node.children.setdefault(key, Node(label))
        child = node.children[key]
        child.label = _common(child.label, label) or key
        return child


def _merge(into: Node, other: Node) -> None:
    into.own += other.own
    into.example = into.example or other.example
    for key, child in other.children.items():
        mine = into.children.setdefault(key, Node(child.label))
        mine.label = _common(mine.label, child.label) or key
        _merge(mine, child)


def _size(node: Node) -> int:
    return node.own.total() + sum(map(_size, node.children.values()))


def folded(node: Node) -> Node:
    """Return a copy to draw, the largest first, with one wildcard for many small siblings."""
    children = dict(node.children)
    for wildcard in (_ANY_NAME, _ANY_QUERY):
        sizes = {key: _size(one) for key, one in children.items() if key[0] == wildcard[0]}
        if len(sizes) > _FEW_CHILDREN:
            usual = median(sizes.values())
            largest = sorted(sizes, key=lambda key: -sizes[key])[:_FEW_CHILDREN]
            apart = {k for k in largest if sizes[k] > 5 * usual or wildcard == _ANY_QUERY}
            rest = Node(wildcard)
            for key in sizes:
                if key not in apart or key == wildcard:
                    _merge(rest, children.pop(key))
            children[wildcard] = rest
    shown = sorted(map(folded, children.values()), key=lambda one: -one.size)
    shown = [one for one in shown if one.size]
    if node.label and len(shown) == 1 and not +node.own:
        shown[0].label = node.label + shown[0].label
        return shown[0]
    counts = sum((one.counts for one in shown), +node.own)
    return Node(node.label, +node.own, node.example, {one.label: one for one in shown}, counts)
