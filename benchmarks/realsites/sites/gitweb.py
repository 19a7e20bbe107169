"""gitweb, on the repository of the `cgit` site. It joins parameters with `;`, and shows every file
and folder again at every commit, each under hashes of its own.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

from realsites.site import Item, Site, lighttpd
from realsites.sites import cgit

LIGHTTPD = """server.modules = ("mod_setenv", "mod_cgi")
server.bind = "{host}"
server.port = {port}
server.document-root = "/usr/share/gitweb"
server.upload-dirs = ("{root}")
cgi.assign = (".cgi" => "")
setenv.add-environment = ("GITWEB_CONFIG" => "{root}/gitweb.conf")
"""


def build(root: Path, seed: int, size: int) -> list[Item]:
    items = []
    for item in cgit.build(root, seed, size):
        path = item.own.partition("plain)/")[2].partition("(")[0]
        items.append(Item(item.token, rf"a=blob(_plain)?;f={path}(;|#|$)"))
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    (root / "gitweb.conf").write_text(f'$projectroot = "{root}";\n')
    return lighttpd(LIGHTTPD, root, port)


SITE = Site(
    name="gitweb",
    summary="gitweb: every file again at every commit, with `;` between parameters",
    port=18111,
    start="/gitweb.cgi",
    hand_rule=r"\?p=project\.git;a=(tree$|(tree|blob);f=[^;]*;h=\w+;hb=HEAD$)",
    build=build,
    serve=serve,
    apt=["gitweb", "git", "libcgi-pm-perl", "lighttpd"],
)
