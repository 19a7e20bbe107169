"""Find the route of a path: a folder, a program, a script, or one of a user's files."""

from . import files
from .marks import FIX_PATH, MAX_TEXT, segment_mark
from .routes import Route
from .tree import FILE_KINDS, Node, Tree
from .vocabulary import Vocabulary

MAX_SEGMENTS = 24  # the rest of a deeper path counts as one
_MAX_PROGRAMS = 2000  # and scripts, in one folder; more are named by ids of some kind
_MAX_KINDS = 50  # of a user's files, that a site remembers


def segments_of(path: str) -> tuple[list[str], str]:
    """Cut a path into segments. The last is without its extension, which comes second."""
    extension = ""
    if "." in path and (extension := files.extension_of(path)):
        path = path[: -1 - len(extension)]
    if ":" in path:  # a namespace is a folder of its own: Talk:{fix_path}
        path = path.replace(":", ":/")
    return path[1:].split("/", MAX_SEGMENTS), extension


class Paths:
    """Cuts one site's paths into segments for its tree, and tells its files apart."""

    __slots__ = ("_tree", "_user_files", "_vocabulary")

    def __init__(self, tree: Tree, vocabulary: Vocabulary) -> None:
        self._tree = tree
        self._vocabulary = vocabulary
        self._user_files: frozenset[str] = frozenset()  # their extensions

    def route(self, path: str, method: str, counts: bool) -> Route:
        tree = self._tree
        names, extension = segments_of(path)
        if extension:
            stem = names.pop()[:MAX_TEXT]
            folder = tree.walk(tree.root, names, counts)
            node, ending = self._file_in(folder, stem, extension, counts)
            route = node.routes.get(method + ending)
            return route or tree.add_route(node, method, ending, extension in files.PROGRAMS)
        node = tree.walk(tree.root, names, counts)
        # A site's root is a program too: /?action=edit.
        return node.routes.get(method) or tree.add_route(node, method, "", path == "/")

    def _file_in(self, folder: Node, stem: str, extension: str, counts: bool) -> tuple[Node, str]:
        """Return the file's node, and what tells its route from the node's others."""
        if name := _own_name(folder, stem, extension):
            return folder, f"/{name}.{extension}"
        if extension not in files.FORMATS and len(folder.extensions) < FILE_KINDS:
            self._note_extension(folder, stem, extension)
        node = self._tree.walk(folder, [stem], counts)
        if node is not folder.wildcard or len(folder.extensions) < FILE_KINDS:
            return node, "." + extension
        if node.wildcard is not node:
            node.extensions = folder.extensions
            self._tree.take_any_depth(node)
            if len(self._user_files) < _MAX_KINDS:
                self._user_files |= folder.extensions
        return node, "." + FIX_PATH

    def _note_extension(self, folder: Node, stem: str, extension: str) -> None:
        hints_at_route = self._vocabulary.hints_at_route
        if extension in folder.extensions or hints_at_route(stem):
            return
        # One is enough if it is of the kinds that users keep elsewhere on the site.
        folder.extensions |= self._user_files if extension in self._user_files else {extension}
        # A deep file tells of the folders above it too, as far as they hold nothing but values.
        if folder.value_of and not any(map(self._vocabulary.looks_fixed, folder.children)):
            self._note_extension(folder.value_of, stem, extension)


def _own_name(folder: Node, stem: str, extension: str) -> str | None:
    """Return the name of a program or a script, each of which is a route. None for other files."""
    is_full = len(folder.routes) > _MAX_PROGRAMS
    if extension in files.PROGRAMS:
        mark = segment_mark(stem)
        return mark.name if mark and mark.is_sure else FIX_PATH if is_full else stem
    if extension not in files.SCRIPTS or is_full:
        return None
    if name := files.script_name(stem):
        return name
    is_among_values = folder.wildcard or len(folder.extensions) >= FILE_KINDS
    return None if is_among_values or files.is_named_by_id(stem) else stem
