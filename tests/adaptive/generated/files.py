from urllib.parse import quote

from support.sites import prose

from .base import FLAG, GeneratedSite, link, shuffled, with_query, word


class Files(GeneratedSite):
    """A browser of folders, whose names may repeat at every level."""

    CHOICES = (
        ("spelling", ("path", "query", "segment", "id")),
        ("folder_names", ("few", "many", "numbers")),
        ("file_names", ("few", "many")),
        ("has_orders", FLAG),
        ("has_breadcrumbs", FLAG),
        ("has_histories", FLAG),
    )

    def build(self):
        self.tree, self.ids = {}, {}
        self.grow(())
        files = [(*path, name) for path, (_, names) in self.tree.items() for name in names]
        return self.url(self.folder, ()), [self.url(self.file, path) for path in files]

    def grow(self, path):
        pick, design = self.random, self.design
        names = {
            "few": ["src", "app", "lib", "test", "docs"],
            "many": [word((path, n)) for n in range(5)],
            "numbers": ["2021", "2022", "01", "02", "03"],
        }[design.folder_names]
        goes_on = len(path) < 2 or (len(path) < 4 and pick.random() < 0.7)
        folders = pick.sample(names, pick.choice([1, 1, 2, 3])) * goes_on
        stems = ["index", "main", "readme"]
        stems = stems if design.file_names == "few" else [word((path, one)) for one in stems]
        self.tree[path] = folders, [f"{one}.txt" for one in stems[: pick.randint(not folders, 3)]]
        for name in folders:
            self.grow((*path, name))

    def url(self, view, path, order=""):
        name, joined = view.__name__, "/".join(path)
        target = {
            "path": f"/{name}/{joined}" + "/" * bool(name == "folder" and path),
            "query": with_query("/browse", a=name, f=joined),
            "segment": f"/browse/{name}/{quote(joined, safe='')}",
            "id": f"/browse?a={name}&id={self.ids.setdefault(path, 100 + 7 * len(self.ids))}",
        }[self.design.spelling]
        return self.route(with_query(target, sort=order), view, path, order)

    def breadcrumbs(self, path):
        above = enumerate(("root", *path)[:-1] * self.design.has_breadcrumbs)
        return " / ".join(link(self.url(self.folder, path[:at]), name) for at, name in above)

    def history(self, path, _):
        return self.html(f"History of {'/'.join(path)}", up=self.breadcrumbs(path), main="Imported")

    def file(self, path, _):
        return self.html(path[-1], up=self.breadcrumbs(path), main=prose(path))

    def folder(self, path, order):
        rows = []
        for view, names in zip((self.folder, self.file), self.tree[path], strict=True):
            for name in names:
                own = link(self.url(view, (*path, name)), name)
                history = link(self.url(self.history, (*path, name)), "history")
                rows.append(
                    f"<tr><td>{own}</td><td>{history * self.design.has_histories}</td></tr>"
                )
        orders = ("name", "size", "date") * self.design.has_orders
        return self.html(
            f"Index of /{'/'.join(path)}",
            up=self.breadcrumbs(path),
            orders="".join(link(self.url(self.folder, path, one), one) for one in orders),
            main=f"<table>{''.join(shuffled(rows, order))}</table>",
        )
