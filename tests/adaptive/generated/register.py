import random
from functools import partial
from uuid import UUID

from support.sites import Reply, prose

from .base import FLAG, GeneratedSite, link, pager, shuffled, title, with_query, word

RECORDS = range(1, 121)


def code(n):
    return f"AB-{2020 + n % 4}-{n:04}"


def cells(*values):
    return f"<tr>{''.join(f'<td>{value}</td>' for value in values)}</tr>"


class Register(GeneratedSite):
    """Public records with little or no prose, in tables."""

    CHOICES = (
        ("index", ("letters", "regions", "years", "none")),
        ("spelling", ("id", "uuid", "code", "query")),
        ("label", ("name", "code", "view", "icon")),
        ("record", ("named", "figures", "file")),
        ("has_columns", FLAG),
        ("has_orders", FLAG),
        ("has_sizes", FLAG),
        ("has_tabs", FLAG),
    )

    def build(self):
        groups = sorted(set(map(self.group, RECORDS)))
        self.index = "".join(link(self.url(one, "", 0, 1), one or "Browse") for one in groups)
        return self.route("/", self.home), [self.record_url(n) for n in RECORDS]

    def group(self, n):
        groups = {"letters": title(n)[0], "regions": word(-(n % 9)), "years": str(2020 + n % 4)}
        return groups.get(self.design.index, "")

    def url(self, group, order, size, at):
        target = with_query("/list", g=group, sort=order, size=size, page=at * (at > 1))
        return self.route(target, self.listing, group, order, size, at)

    def record_url(self, n, tab=""):
        target = {
            "id": f"/record/{13 * n}",
            "uuid": f"/record/{UUID(int=random.Random(n).getrandbits(128))}",
            "code": f"/record/{code(n)}",
            "query": f"/app.do?action=show&ref={code(n)}",
        }[self.design.spelling]
        return self.route(with_query(target, tab=tab), self.record, n, tab)

    def home(self):
        return self.html("Register", main=prose("home"), index=self.index)

    def record(self, n, tab):
        if self.design.record == "file":
            return Reply(f"%PDF {prose(n)}".encode(), 200, {"Content-Type": "application/pdf"})
        facts = cells("Name", title(n)) * (self.design.record == "named")
        facts += cells("Reference", code(n)) + cells("Amount", n * 137 % 9000)
        tabs = ("history", "files") * self.design.has_tabs
        return self.html(
            "Record",
            nav=link("/", "Home"),
            tabs="".join(link(self.record_url(n, one), one) for one in tabs),
            main="Nothing on file" if tab else f"<table>{facts}</table>",
        )

    def listing(self, group, order, size, at):
        design, rows, per_page = self.design, "", size or 8
        found = shuffled([n for n in RECORDS if self.group(n) == group], order)
        for n in found[(at - 1) * per_page :][:per_page]:
            labels = {"name": title(n), "code": code(n), "view": "View", "icon": '<img src="/i">'}
            columns = (title(n), n * 137 % 9000, code(n)) * design.has_columns
            rows += cells(link(self.record_url(n), labels[design.label]), *columns)
        orders, sizes = ("name", "amount") * design.has_orders, (10, 25, 50) * design.has_sizes
        return self.html(
            "Results",
            index=self.index,
            orders="".join(link(self.url(group, one, size, 1), one) for one in orders),
            sizes="".join(link(self.url(group, order, one, 1), one) for one in sizes),
            main=f"<table>{rows}</table>",
            pager=pager("arrows", partial(self.url, group, order, size), at, len(found), per_page),
        )
