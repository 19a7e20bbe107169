"""A site's paths as a trie whose wide nodes merge: `/{fix_path}/{fix_path}/issues`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .marks import FIX_PATH, NUMBER, Mark, segment_mark
from .places import Place
from .queries import Route
from .vocabulary import SCRIPTS, Vocabulary

MAX_SEGMENTS = 24
MAX_NODES = 200_000  # of one site; past that, every new name is a value
_EXTENSION = re.compile(r"\.([A-Za-z][A-Za-z0-9]{0,4}|[37][a-z]{1,2})$").search
_FILE_KINDS = 4  # extensions in one place; with more, it holds a user's files
_SETTLED = 4  # visits per name, after which a place's names count as fixed
# Marks that stay apart from the words in a place that varies: /t/12 is not /t/some-title.
_APART = frozenset({"{number}", "{mix_num}", "{long}"})


class Node(Place):
    __slots__ = ("children", "extensions", "routes")

    def __init__(self) -> None:
        super().__init__()
        self.children: dict[str, Node] = {}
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
        self._root = Node()
        self.nodes = 0

    def locate(self, path: str, method: str) -> tuple[Route, str]:
        """The path's route, and its pattern."""
        extension = ""
        if "." in path[-6:] and (found := _EXTENSION(path)) and path[found.start() - 1] != "/":
            path, extension = path[: found.start()], found[1].lower()
        # A namespace is a place of its own: Talk:{title}.
        segments = path.replace(":", ":/").split("/", MAX_SEGMENTS)[1:]
        script = segments.pop() if extension in SCRIPTS else None
        node, pattern, values = self._root, [""], self._vocabulary.values
        for at, name in enumerate(segments, 1):
            if name.isdigit():
                name = FIX_PATH if node.children.get(FIX_PATH) is node else NUMBER.name
            elif node.varies and (
                (name in values and name not in node.names)
                or self._is_lookalike(node, name, segments[at:])
            ):
                name = FIX_PATH
            elif name not in node.names:
                name = self._name_for(node, name, method)
            elif name != node.last:
                node.revisit(name)
                if node.names[name] == _SETTLED and node.visits > _SETTLED * len(node.names):
                    self._settle(node)
            child = node.children.get(name) or self._grow(node, name)
            if child is not node:
                pattern.append(name)
            node = child
        if script is not None:
            mark = segment_mark(script)
            is_variable = (mark and mark.is_sure) or len(node.routes) > 2000
            pattern.append(script := mark.name if mark and is_variable else script)
        elif extension:
            extension = self._extension(node, pattern[-1], extension)
        ending = f".{extension}" if extension else ""
        key = f"{method} {script}{ending}"
        route = node.routes.get(key)
        if route is None:
            route = node.routes[key] = Route(is_script=script is not None or node is self._root)
            self.nodes += 1
        return route, "/".join(pattern).replace(":/", ":") + ending

    def _is_lookalike(self, node: Node, name: str, rest: list[str]) -> bool:
        """A value that only looks fixed, as a user called `search` does."""
        if not rest or not (name in node.names or self._vocabulary.looks_fixed(name)):
            return False
        return _fits(node.children[FIX_PATH], rest)

    def _grow(self, node: Node, name: str) -> Node:
        self.nodes += 1
        child = node.children[name] = Node()
        return child

    def _settle(self, node: Node) -> None:
        if not (node.varies or node.known):
            for name in node.names:
                self._vocabulary.add_fixed(name)

    def _name_for(self, node: Node, name: str, method: str) -> str:
        vocabulary = self._vocabulary
        if not name:
            return name
        mark = segment_mark(name[:200], self._strict)
        if mark and mark.is_sure and not (self._strict and vocabulary.looks_fixed(name)):
            return _marked(node, mark)
        if self.nodes > MAX_NODES:
            return FIX_PATH
        if method not in ("GET", "HEAD", "DELETE", "OPTIONS") and not node.varies:
            return name[:200]
        if not node.admit(name, mark, vocabulary):
            return FIX_PATH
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
            mark = segment_mark(name[:200])
            name = _marked(node, mark) if mark and mark.is_sure else FIX_PATH
        if (child := node.children.get(name)) is None:
            return False
        node = child
    return is_named and len(rest) > 1


def _marked(node: Node, mark: Mark) -> str:
    if node.children.get(FIX_PATH) is node:
        return FIX_PATH
    return FIX_PATH if node.varies and mark.name not in _APART else mark.name
