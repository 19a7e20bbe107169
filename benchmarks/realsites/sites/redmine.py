"""Redmine. Its list of issues comes in every order and as CSV, PDF and Atom, beside a calendar, a
Gantt chart and an activity stream without end. Each issue has a PDF and a feed too.
"""

from __future__ import annotations

import json
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from realsites.prose import Prose
from realsites.site import HOST, Item, Site, is_listening, run, server

HOME = Path("/usr/share/redmine")
DATABASE = "/var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default"
FILL = """
ActionMailer::Base.perform_deliveries = false
Setting.notified_events = []
project = Project.create!(name: "Demo", identifier: "demo", is_public: true)
User.current = author = User.find_by(admin: true)
JSON.parse($stdin.read).each_with_index do |(subject, description, notes), at|
  tracker = project.trackers[at % 3]
  issue = Issue.create!(project:, tracker:, author:, subject:, description:)
  notes.each { |note| Journal.create!(journalized: issue, user: author, notes: note) }
end
"""
# WEBrick is not in the Gemfile, so it is loaded before Bundler is.
SERVE = """
require "webrick"
require "./config/environment"
Rack::Handler::WEBrick.run(Rails.application, Host: "{host}", Port: {port})
"""


def _environment(root: Path) -> dict[str, str]:
    return {"RAILS_ENV": "production", "DATABASE_URL": f"sqlite3:{root}/db.sqlite3"}


def build(root: Path, seed: int, size: int) -> list[Item]:
    prose, issues, items = Prose(seed), [], []
    for number in range(1, size + 1):
        items.append(item := Item(prose.token(), rf"^/issues/{number}($|[?#])"))
        notes = [prose.paragraph(2) for _ in range(prose.random.randint(0, 2))]
        issues.append([prose.title(), f"{prose.paragraph()} See {item.token}.", notes])
    shutil.copy(DATABASE, root / "db.sqlite3")
    runner = ["ruby", "bin/rails", "runner", FILL]
    run(*runner, cwd=HOME, env=_environment(root), stdin=json.dumps(issues))
    return items


def serve(root: Path, port: int) -> AbstractContextManager[object]:
    return server(
        *("ruby", "-e", SERVE.format(host=HOST, port=port)),
        ready=lambda: is_listening(port),
        log=root / "server.log",
        cwd=HOME,
        env=_environment(root),
    )


SITE = Site(
    name="redmine",
    summary="Redmine: issues among sorted lists, exports, calendars and charts",
    port=18114,
    start="/projects/demo/issues",
    hand_rule=r"^/issues/\d+$|^/projects/demo/issues\?page=\d+$",
    build=build,
    serve=serve,
    apt=["redmine", "redmine-sqlite", "ruby-webrick"],
)
