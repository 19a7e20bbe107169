"""A site's paths as a trie whose wide nodes merge: `/{fix_path}/{fix_path}/issues`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .marks import FIX_PATH, NUMBER, Mark, segment_mark
from .places import Place
from .queries import Route
from .vocabulary import GET_LIKE, SCRIPTS, Vocabulary

MAX_SEGMENTS = 24
MAX_NODES = 200_000  # of one site; past that, every new name is a value
_EXTENSION = re.compile(r"[^/]\.([A-Za-z][A-Za-z0-9]{0,4}|[37][a-z]{1,2})$").search
_NUMBER = NUMBER.name
_IN_TAIL = "{}"  # stands for a segment that is left out of the pattern
_MAX_SCRIPTS = 2000  # in one folder
_FILE_KINDS = 4  # extensions in one place; with more, it holds a user's files
_SETTLED = 4  # visits per name, after which a place's names count as fixed
_BEYOND_DOUBT = 12  # visits after which a name is no longer counted
# Marks that stay apart from the words in a place that varies: /t/12 is not /t/some-title.
_APART = frozenset({"{number}", "{mix_num}", "{long}"})


class Node(Place):
    __slots__ = ("children", "extensions", "routes", "shortcuts")

    def __init__(self) -> None:
        super().__init__()
        self.children: dict[str, Node] = {}
        self.shortcuts: dict[str, Node] = {}  # children that there is no more to learn about
        self.routes: dict[str, Route] = {}  # by method and extension
        self.extensions: tuple[str, ...] = ()

    def absorb(self, other: Node, vocabulary: Vocabulary) -> None:
        for ending, route in other.routes.items():
            if self.routes.setdefault(ending, route) is not route:
                self.routes[ending].absorb(route)
        self.extensions = tuple({*self.extensions, *other.extensions})[: _FILE_KINDS + 1]
        if other.varies and not self.varies:
            self.merge_values(vocabulary)
        for name, child in other.children.items():
            if child is other:
                continue
            if name in self.names:
                self.last = ""
                self.revisit(name)
            elif name in other.names and not self.admit(name, None, vocabulary):
                name = FIX_PATH
            if self.children.setdefault(name, child) is not child:
                self.children[name].absorb(child, vocabulary)

    def merge_values(self, vocabulary: Vocabulary) -> None:
        self.shortcuts.clear()
        names = self.give_way(vocabulary)
        names += [name for name in self.children if name[:1] == "{" and name not in _APART]
        merged = [self.children.pop(name) for name in names if name in self.children]
        wildcard = self.children[FIX_PATH] = Node()
        for child in merged:
            if child is not self:
                wildcard.absorb(child, vocabulary)


class Paths:
    def __init__(self, vocabulary: Vocabulary, thresholds: Mapping[str, int], strict: bool) -> None:
        self._vocabulary = vocabulary
        self._limits = thresholds["children"] // (3 if strict else 1), thresholds["marked_values"]
        self._strict = strict
        self._values = vocabulary.values
        self._root = Node()
        self.nodes = 0

    def locate(self, path: str, method: str) -> tuple[Route, str]:
        """The path's route, and its pattern."""
        extension, script = "", None
        if "." in path and (found := _EXTENSION(path[-7:])):
            path, extension = path[: -1 - len(found[1])], found[1].lower()
        if has_namespace := ":" in path:  # which is a place of its own: Talk:{title}
            path = path.replace(":", ":/")
        names: list[str] = path.split("/", MAX_SEGMENTS)
        if extension and extension in SCRIPTS:
            script = names.pop()
        node, values, at, in_tail = self._root, self._values, 0, False
        for name in names[1:]:
            at += 1
            if child := node.shortcuts.get(name):
                node = child
                continue
            if node.varies and name in values and name not in node.names:
                name = FIX_PATH
            elif name.isdigit():
                name = FIX_PATH if node.children.get(FIX_PATH) is node else _NUMBER
            else:
                name = self._name_for(node, name, names, at, method)
            names[at] = name
            child = node.children.get(name) or self._grow(node, name)
            if child is node:
                names[at], in_tail = _IN_TAIL, True
            node = child
        if extension:
            method += " " + self._ending(node, names, script, extension)
        route = node.routes.get(method)
        if route is None:
            route = node.routes[method] = Route(is_script=script is not None or node is self._root)
            self.nodes += 1
        pattern = "/".join(names)
        if in_tail:
            pattern = pattern.replace("/" + _IN_TAIL, "")
        return route, pattern.replace(":/", ":") if has_namespace else pattern

    def _ending(self, node: Node, names: list[str], script: str | None, extension: str) -> str:
        """What tells this route from the node's others. It is added to the names too."""
        if script is None:
            ending = "." + self._extension(node, names[-1], extension)
            names.append(names.pop() + ending)
            return ending
        mark = segment_mark(script)
        is_variable = mark and (mark.is_sure or len(node.routes) > _MAX_SCRIPTS)
        names.append(f"{mark.name if mark and is_variable else script}.{extension}")
        return names[-1]

    def _name_for(self, node: Node, name: str, names: list[str], at: int, method: str) -> str:
        """The name of the child that a segment leads to. `names[at]` is the segment."""
        if name in node.names:
            if node.varies and _fits(node.children[FIX_PATH], names[at + 1 :]):
                return FIX_PATH  # a value that only looks fixed, as a user called `search` does
            self._revisit(node, name)
            return name
        if not name:
            return name
        vocabulary, mark = self._vocabulary, segment_mark(name, self._strict)
        if mark and mark.is_sure and not (self._strict and vocabulary.looks_fixed(name)):
            return _marked(node, mark)
        may_fit = node.varies and at + 2 < len(names) and vocabulary.looks_fixed(name)
        if may_fit and _fits(node.children[FIX_PATH], names[at + 1 :]):
            return FIX_PATH
        return self._admit(node, name, mark, method)

    def _revisit(self, node: Node, name: str) -> None:
        if name != node.last:
            node.revisit(name)
            if node.names[name] == _SETTLED and node.visits > _SETTLED * len(node.names):
                self._settle(node)
        if not node.varies and (node.names[name] >= _BEYOND_DOUBT or len(node.names) == 1):
            node.shortcuts[name] = node.children.get(name) or self._grow(node, name)

    def _grow(self, node: Node, name: str) -> Node:
        self.nodes += 1
        child = node.children[name] = Node()
        return child

    def _settle(self, node: Node) -> None:
        if not (node.varies or node.known):
            for name in node.names:
                self._vocabulary.add_fixed(name)

    def _admit(self, node: Node, name: str, mark: Mark | None, method: str) -> str:
        vocabulary = self._vocabulary
        if self.nodes > MAX_NODES:
            return FIX_PATH
        if method not in GET_LIKE and not node.varies:
            return name[:200]
        if not node.admit(name, mark, vocabulary):
            return FIX_PATH
        if len(node.names) == 2:
            node.shortcuts.clear()  # the first name is no longer alone, and is counted again
        if not node.varies and node.is_over(*self._limits):
            node.merge_values(vocabulary)
        return name if name in node.names else FIX_PATH

    def _extension(self, node: Node, name: str, extension: str) -> str:
        if len(node.extensions) > _FILE_KINDS:
            if name == FIX_PATH and node.children.get(FIX_PATH) is not node:
                self._make_tail(node)
            return FIX_PATH
        if name[:1] == "{" and extension not in node.extensions:
            node.extensions += (extension,)
        return extension

    def _make_tail(self, node: Node) -> None:
        """A user's files lie at any depth, so the node takes in all below it."""
        if not node.varies:
            node.merge_values(self._vocabulary)
        node.children[FIX_PATH] = node


def _fits(node: Node, rest: list[str]) -> bool:
    """The rest of a path is a known route of the values: its head is one too, whatever its name."""
    is_named = False
    for name in rest:
        if name in node.names:
            is_named = True
        elif name not in node.children:
            mark = segment_mark(name)
            name = _marked(node, mark) if mark and mark.is_sure else FIX_PATH
        if (child := node.children.get(name)) is None:
            return False
        node = child
    return is_named and len(rest) > 1


def _marked(node: Node, mark: Mark) -> str:
    if node.children.get(FIX_PATH) is node:
        return FIX_PATH
    return FIX_PATH if node.varies and mark.name not in _APART else mark.name
