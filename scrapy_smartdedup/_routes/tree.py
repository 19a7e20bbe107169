"""Keep a site's paths as a tree whose wide folders merge: `/{fix_path}/issues`."""

from __future__ import annotations

import re
from operator import length_hint

from . import marks
from .frequency import Frequencies
from .marks import FIX_PATH, LONG_VALUE, MAX_TEXT, Mark, has_three_digits, segment_mark
from .places import Limits, Place
from .routes import Route
from .vocabulary import Vocabulary, is_version

MAX_NODES = 200_000  # of one site; past that, every new name is a value
FILE_KINDS = 3  # extensions, other than formats, that show a folder to hold a user's files
_FEW = 3  # children that a node may have before it needs counters
_BEYOND_DOUBT = 12  # visits after which a name is no longer counted
_BEYOND_DOUBT_AMONG_VALUES = 500  # enough to meet most routes that it could share with them
_TRIAL, _TRIAL_NAMES = 32, 10  # of so many true values, more than so many are different
_NUMBER, _ID = "?{number}", "?id"  # no segment has a `?`, so these are free as keys
_APIS = ("/api", "/rest")  # after these, a small number is a version
_API_VERSION = re.compile(r"\d(?:\.\d)?").fullmatch
_NO_NAMES: frozenset[str] = frozenset()
_NO_NODES: frozenset[Node] = frozenset()


class Node:
    """Holds a path's beginning, with the routes that end there and the segments that may follow."""

    __slots__ = (
        "children",
        "extensions",
        "frequencies",
        "id_length",
        "is_counted",
        "known",
        "pattern",
        "place",
        "routes",
        "shared",
        "trial",
        "value_of",
        "wildcard",
    )

    def __init__(self, pattern: str, is_counted: bool = False) -> None:
        self.pattern = pattern
        self.is_counted = is_counted  # its parent still counts the visits to it
        self.children: dict[str, Node] = {}  # by name, or by mark
        self.routes: dict[str, Route] = {}  # by method and extension
        self.place: Place | None = None  # most nodes have too few children to need one
        self.wildcard: Node | None = None  # for values; the node itself, among a user's files
        self.value_of: Node | None = None  # the node whose wildcard this is
        self.shared = _NO_NODES  # routes that the values beside it have too
        self.known = 0  # segments that were known values
        self.trial: list[str] | None = None  # the first of them, while it may not vary after all
        self.frequencies: Frequencies | None = None  # of the values that come after those
        self.id_length = 0  # of the last long id among its segments
        self.extensions = _NO_NAMES  # of the files in it

    @property
    def label(self) -> str:
        return self.pattern.rpartition("/")[2]

    def pattern_with(self, segment: str) -> str:
        is_namespace = self.pattern[-1:] == ":"
        return self.pattern + segment if is_namespace else f"{self.pattern}/{segment}"

    def counters(self) -> Place:
        if self.place is None:
            self.place = Place([name for name, child in self.children.items() if child.is_counted])
        return self.place

    def named_route(self, names: list[str]) -> Node | None:
        """Return where these segments are known to lead, if one of them is a fixed name."""
        node, is_named = self, False
        for name in names:
            if child := node.children.get(name):
                is_named |= bool(name)
            elif mark := segment_mark(name[:MAX_TEXT]):
                child = node.children.get(_key_of(mark))
            if (child := child or node.wildcard) is None:
                return None
            node = child
        return node if is_named else None


class Tree:
    """Leads segments to nodes, and merges the children that turn out to be values."""

    __slots__ = ("_few", "_limits", "_strict", "_vocabulary", "root", "size")

    def __init__(self, vocabulary: Vocabulary, limits: Limits, strict: bool) -> None:
        self._vocabulary = vocabulary
        self._limits = limits
        self._few = min(_FEW, *limits)
        self._strict = strict
        self.root = Node("")
        self.size = 0  # nodes and routes

    def walk(self, node: Node, names: list[str], counts: bool) -> Node:
        """Follow segments from a node. Only a request that `counts` shows that a folder varies."""
        rest = iter(names)
        for name in rest:  # nearly all take one of the first four ways
            children = node.children
            if name in children:
                child = children[name]
                if child.is_counted and node.place:
                    child = self._revisit(node, name, names, length_hint(rest))
                node = child
            elif node.wildcard and name in self._vocabulary.values:
                node.known += 1
                if node.trial is not None:
                    node = self._try_value(node, node.trial, name)
                elif node.frequencies:
                    node = self._count_value(node, node.frequencies, name)
                else:
                    node = self._wildcard(node)
            elif name.isdigit() and _NUMBER in children and not node.pattern.endswith(_APIS):
                node = children[_NUMBER]
            elif node.id_length and len(name) >= LONG_VALUE and has_three_digits(name):
                node = children[_ID]
            else:
                node = self._child_for(node, name[:MAX_TEXT], names, length_hint(rest), counts)
        return node

    def add_route(self, node: Node, method: str, ending: str, is_program: bool) -> Route:
        self.size += 1
        pattern = node.pattern + ending if method == "GET" else f"{method} {node.pattern}{ending}"
        route = node.routes[method + ending] = Route(method, ending, pattern, is_program)
        return route

    def take_any_depth(self, node: Node) -> None:
        """Merge all depths.

        A user's files lie at any depth, so the node takes in the values below it.
        """
        node.wildcard, node.trial, place = node, None, node.counters()
        values = [name for name in place.names if not self._vocabulary.looks_fixed(name)]
        place.give_up(values, self._vocabulary)
        place.take_any_shape()
        for name in values:
            del node.children[name]

    def _child_for(self, node: Node, name: str, names: list[str], left: int, counts: bool) -> Node:
        """Return where a segment leads that has no child of its own.

        `left` of the `names` follow it.
        """
        mark = segment_mark(name, self._strict)
        if mark and mark.is_sure:
            if left and is_api_version(node.pattern, name):
                return self._add_child(node, name, name)
            if not self._is_fixed_despite(mark, name):
                return self._marked_child(node, name, mark)
        if len(name) == node.id_length and name.isalnum() and name.islower():
            return node.children[_ID]  # one of its ids that happens to have few digits
        if self.size > MAX_NODES:
            return self._wildcard(node)
        if not name or not (counts or node.wildcard):
            return node.children.get(name) or self._add_child(node, name, name)
        child = self._admit(node, name)
        if child and child.is_counted and node.wildcard:
            return self._revisit(node, name, names, left)
        return child or self._wildcard(node)

    def _is_fixed_despite(self, mark: Mark, name: str) -> bool:
        if _key_of(mark) is not _ID:
            return mark is not marks.NUMBER and self._vocabulary.looks_fixed(name)
        return len(name) < LONG_VALUE and bool(is_version(name) or self._vocabulary.is_listed(name))

    def _marked_child(self, node: Node, name: str, mark: Mark) -> Node:
        key = _key_of(mark)
        is_long_id = key is _ID and len(name) >= LONG_VALUE
        # `/t/12` is seldom the route that `/t/some-title` is, but `/tags/v1.2.3` is a name.
        if node.wildcard and (node.wildcard is node or not (is_long_id or name.isdigit())):
            return node.wildcard
        if is_long_id:
            node.id_length = len(name)
        elif key == _NUMBER and len(name) >= marks.SHORTEST_HEX and _ID in node.children:
            key = _ID  # a hash that happens to have no letter
        return node.children.get(key) or self._add_child(node, key, mark.name)

    def _admit(self, node: Node, name: str) -> Node | None:
        """Return the child for a name, unless it is a value."""
        if child := node.children.get(name):
            return child
        vocabulary, limits = self._vocabulary, self._limits
        if node.place or len(node.children) >= self._few or name in vocabulary.values:
            place = node.counters()
            if node.wildcard and place.takes_as_value(name, vocabulary, node.known):
                if node.trial is not None and len(node.trial) < _TRIAL:
                    node.trial.append(name)
                return None
            if len(node.extensions) >= FILE_KINDS or vocabulary.leads_to_values(node.label):
                limits = Limits(min(limits), limits.marked)
            if values := place.admit(name, limits, vocabulary):
                self._merge(node, values)
            if name not in place.names:
                return None
        return self._add_child(node, name, name, is_counted=True)

    def _revisit(self, node: Node, name: str, names: list[str], left: int) -> Node:
        child, place, vocabulary = node.children[name], node.counters(), self._vocabulary
        if node.wildcard is None:
            if place.visit(name) >= _BEYOND_DOUBT:
                child.is_counted = False
                for settled in place.fixed_names():
                    vocabulary.add_route_name(settled)
            return child
        # A user called `search` looks like a route, but leads on to what all users have.
        if route := node.wildcard.named_route(names[len(names) - left :]):
            child.shared |= {route}
        if name in vocabulary.values or (
            route and len(child.shared) > vocabulary.routes_to_share(name)
        ):
            place.give_up([name], vocabulary)
            self._merge(node, [name])
            return node.wildcard
        place.names[name] += 1
        child.is_counted = place.names[name] < _BEYOND_DOUBT_AMONG_VALUES
        return child

    def _try_value(self, node: Node, trial: list[str], name: str) -> Node:
        """Try a name as a value.

        The names that made a folder vary may be routes that were mistaken for values elsewhere.
        Then the same few keep coming, and the folder starts again.
        """
        if trial[-1:] != [name]:
            trial.append(name)
        if len(trial) >= _TRIAL:
            node.trial, node.frequencies = None, Frequencies()
            if len(set(trial)) <= _TRIAL_NAMES:
                node.wildcard = node.place = None
                for fixed in trial:
                    self._vocabulary.correct(fixed)
                return self._admit(node, name) or self._wildcard(node)
        return self._wildcard(node)

    def _count_value(self, node: Node, frequencies: Frequencies, name: str) -> Node:
        """Return where a known value leads: to a child of its own, if it stands out."""
        if node.wildcard is not node and frequencies.stands_out(name):
            return self._add_child(node, name, name)
        if not frequencies.counts_left:
            node.frequencies = None
        return self._wildcard(node)

    def _add_child(self, node: Node, key: str, shown: str, is_counted: bool = False) -> Node:
        self.size += 1
        child = node.children[key] = Node(node.pattern_with(shown), is_counted)
        return child

    def _wildcard(self, node: Node) -> Node:
        if node.wildcard is None:
            self.size += 1
            node.wildcard = Node(node.pattern_with(FIX_PATH))
            node.wildcard.value_of, node.trial = node, []
            for name in node.counters().names.keys() & node.children.keys():
                node.children[name].is_counted = True  # beside values, it is in doubt again
        return node.wildcard

    def _merge(self, node: Node, values: list[str]) -> None:
        """Merge the children of a node that have turned out to be values."""
        self._vocabulary.add_folder_of_values(node.label)
        merged = [node.children.pop(name) for name in values if name in node.children]
        wildcard = self._wildcard(node)
        for child in merged:
            self._absorb(wildcard, child)

    def _absorb(self, node: Node, other: Node) -> None:
        for key, route in other.routes.items():
            own = node.routes.get(key)
            own = own or self.add_route(node, route.method, route.ending, route.is_program)
            own.absorb(route)
        node.extensions |= other.extensions
        if other.place and other.place.varies:
            node.counters().take_shapes(other.place)
        if other.wildcard and other.wildcard is not other:
            self._absorb(self._wildcard(node), other.wildcard)
        for key, child in other.children.items():
            target = node.children.get(key)
            if target is None and child.is_counted:
                target = self._admit(node, key) or self._wildcard(node)
            elif target is None:
                shown = child.pattern[len(other.pattern) :].removeprefix("/")
                target = self._add_child(node, key, shown)
            elif target.is_counted and node.place:
                node.place.names[key] += 1
            self._absorb(target, child)


def is_api_version(folder: str, name: str) -> bool:
    return folder.endswith(_APIS) and bool(_API_VERSION(name))


def _key_of(mark: Mark) -> str:
    """Return a mark's key.

    Ids of one kind come in several lengths, and so with either of two marks.
    """
    return _ID if mark is marks.LONG or mark is marks.MIX_NUM else "?" + mark.name
