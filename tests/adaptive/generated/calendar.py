from datetime import date

from support.sites import prose

from .base import FLAG, GeneratedSite, link, title, with_query

TODAY = 2024 * 12 + 5  # in months


def day_of(month, day=1):
    return date((month // 12 - 1) % 9999 + 1, month % 12 + 1, day)


class Calendar(GeneratedSite):
    """It has no end, and up to 13 empty months lie between its events."""

    CHOICES = (
        ("spelling", ("query", "path", "iso", "name", "seconds", "offset", "packed")),
        ("opens_undated", FLAG),
        ("starts_at_home", FLAG),
        ("arrows", ("sign", "word", "month", "picture")),
        ("linked_days", ("none", "busy", "all")),
        ("heading", ("%B %Y", "%m/%Y")),
        ("has_titles", (True, True, False)),
        ("events_link_back", FLAG),
        ("has_years", (False, False, True)),
        ("has_filters", (False, False, True)),
    )

    def build(self):
        self.dates = []
        for direction in (1, -1):
            month = TODAY
            for _ in range(6):
                month += direction * self.random.choice([1, 1, 2, 5, 9, 14])
                days = self.random.sample(range(1, 29), self.random.randint(1, 4))
                self.dates += [(month, day) for day in days]
        self.first = self.url(TODAY)
        if self.design.opens_undated:
            self.first = self.route("/cal", self.month, TODAY, "")
        self.nav = link(self.route("/", self.home), "Home") + link(self.first, "Calendar")
        wanted = [self.event_url(n) for n in range(len(self.dates))]
        return "/" if self.design.starts_at_home else self.first, wanted

    def spelled(self, view, month, day=0):
        at = day_of(month, day or 1)
        seconds, as_day = (at - date(1970, 1, 1)).days * 86400, "&v=day" * bool(day)
        return {
            "query": with_query(f"/{view}", month=at.month, year=at.year, day=day),
            "path": f"/{view}/{at:%Y/%m}/" + f"{day:02}/" * bool(day),
            "iso": f"/{view}?date={at}{as_day}",
            "name": f"/{view}/{at:%Y/%b}/".lower() + f"{day}/" * bool(day),
            "seconds": f"/{view}?t={seconds}{as_day}",
            "offset": with_query(f"/{view}?m={month - TODAY}", d=day),
            "packed": f"/{view}?m={at:%Y%m}" + f"{day:02}" * bool(day),
        }[self.design.spelling]

    def url(self, month, only=""):
        return self.route(with_query(self.spelled("cal", month), cat=only), self.month, month, only)

    def year_url(self, month):
        return self.route(self.spelled("year", month), self.year, month)

    def event_url(self, n):
        return self.route(f"/event/{n + 1}", self.event, n)

    def unrouted(self, visit):
        if self.design.spelling != "offset" or "m" not in visit.query:
            return None
        month = TODAY + int(visit.query["m"])
        return self.year(month) if visit.path == "/year" else self.month(month, "")

    def rows(self, numbers):
        if self.design.has_titles:
            return "".join(f"<li>{link(self.event_url(n), title(n))}</li>" for n in numbers)
        return "".join(f"<li>{title(n)} {link(self.event_url(n), 'more')}</li>" for n in numbers)

    def home(self):
        return self.html("Home", nav=self.nav, main=prose("home"), soon=self.rows(range(3)))

    def event(self, n):
        back = link(self.url(self.dates[n][0]), "Back") * self.design.events_link_back
        return self.html(title(n), nav=self.nav, main=prose(n), tools=back)

    def year(self, month):
        arrows = link(self.year_url(month - 12), "&lt;") + link(self.year_url(month + 12), "&gt;")
        months = "".join(link(self.url(n), f"{day_of(n):%B}") for n in range(month, month + 12))
        return self.html(month // 12, nav=self.nav, arrows=arrows, main=months)

    def day(self, month, day):
        rows = self.rows(n for n, one in enumerate(self.dates) if one == (month, day))
        heading, back = day_of(month).strftime(self.design.heading), link(self.url(month), "Month")
        return self.html(f"{day} {heading}", nav=self.nav, tools=back, main=rows or "No events")

    def arrow(self, month, only, side):
        label = {
            "sign": "«»"[side],
            "word": ("Previous", "Next")[side],
            "month": f"{day_of(month):%B}",
            "picture": f'<img src="/{"lr"[side]}.png">',
        }[self.design.arrows]
        return link(self.url(month, only), label)

    def cell(self, month, day):
        linked = self.design.linked_days
        if linked == "none" or (linked == "busy" and (month, day) not in self.dates):
            return day
        return link(self.route(self.spelled("cal", month, day), self.day, month, day), day)

    def month(self, month, only):
        design = self.design
        numbers = [n for n, one in enumerate(self.dates) if one[0] == month]
        tools = link(self.year_url(month - month % 12), "Year") * design.has_years
        for name in ("art", "jazz", "sport") * design.has_filters:
            tools += link(self.url(month, name), name)
        cells = "".join(f"<td>{self.cell(month, day)}</td>" for day in range(1, 29))
        return self.html(
            day_of(month).strftime(design.heading),
            nav=self.nav,
            arrows=self.arrow(month - 1, only, 0) + self.arrow(month + 1, only, 1),
            tools=tools,
            days=f"<table><tr>{cells}</tr></table>",
            main=self.rows(n for n in numbers if not only or n % 3 == len(only) % 3),
        )
