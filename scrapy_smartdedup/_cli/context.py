"""Provide what the commands share: their options, the project's settings, the job, and tables."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._errors import SettingError
from .._settings.config import Config, misspellings
from .._stores.base import Store
from .._stores.opening import look_in
from .._urls.display import printable

if TYPE_CHECKING:
    from rich.table import Table

_DRAWN_ROWS = 1000  # rich lays out about that many a second, so a longer list is printed as it is
_ANY_WIDTH = 100_000


class _Parser(argparse.ArgumentParser):
    """Takes options between a command's arguments too: `why URL --json LOG`."""

    _is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._is_parsing:  # the intermixed way comes back here
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._is_parsing = False


class Commands:
    def __init__(self, parser: argparse.ArgumentParser, program: str) -> None:
        self._program = program
        self._commands = parser.add_subparsers(
            title="commands",
            metavar="COMMAND",
            required=True,
            parser_class=_Parser,
            prog=program,
        )

    def add(
        self,
        name: str,
        handler: Callable[[Context], int | None],
        example: str,
        *,
        table: bool = True,
        job: bool = False,
    ) -> argparse.ArgumentParser:
        summary = (handler.__doc__ or "").strip()
        epilog = f"example: {self._program} {name} {example}"
        parser: argparse.ArgumentParser = self._commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.set_defaults(handler=handler)
        parser.add_argument(
            "-s",
            "--set",
            dest="overrides",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="a setting, as for `scrapy crawl`",
        )
        if table:
            parser.add_argument("--json", action="store_true", help="print JSON")
        if job:
            parser.add_argument(
                "--store",
                metavar="WHERE",
                help="a job folder or a Redis URL (default: the project's)",
            )
            parser.add_argument(
                "--job", help="which job in Redis: the spider's name or SMART_DEDUP_REDIS_PREFIX"
            )
        return parser


def _project_folder() -> Path | None:
    folder = Path.cwd()
    return next((one for one in (folder, *folder.parents) if (one / "scrapy.cfg").is_file()), None)


def _project_settings() -> Mapping[Any, Any]:
    if not (_project_folder() or os.environ.get("SCRAPY_SETTINGS_MODULE")):
        return {}
    from scrapy.utils.project import get_project_settings

    try:
        return get_project_settings()
    except ImportError as error:
        raise SettingError(f"the project's settings cannot be loaded: {error}") from None


class Context:
    def __init__(self, options: argparse.Namespace, settings: Mapping[Any, Any] | None) -> None:
        self.options = options
        self._given = settings

    @cached_property
    def settings(self) -> dict[str, Any]:
        found = _project_settings() if self._given is None else self._given
        overrides = {}
        for pair in self.options.overrides:
            name, equals, overrides[name] = pair.partition("=")
            if not equals:
                raise SettingError(f"-s takes NAME=VALUE; got {pair!r}")
        for warning in misspellings(overrides):
            raise SettingError(warning)
        return {**{name: found[name] for name in found}, **overrides}

    @cached_property
    def config(self) -> Config:
        return Config.read(self.settings)

    def in_project(self, path: str) -> str:
        """Resolve a path from the project's folder.

        A relative path in the settings is most often meant from the project's own folder.
        """
        folder = _project_folder()
        is_there = folder and not Path(path).exists() and (folder / path).exists()
        return str(folder / path) if folder and is_there else path

    @property
    def project_store(self) -> str | None:
        settings = self.settings
        theirs = (
            settings.get("REDIS_URL") if "scrapy_redis" in str(settings.get("SCHEDULER")) else None
        )
        folder = settings.get("JOBDIR")
        found = self.config.redis_url or theirs or (folder and self.in_project(str(folder)))
        return str(found) if found else None

    @property
    def address(self) -> str:
        found = getattr(self.options, "where", None) or self.options.store or self.project_store
        if not found:
            raise SettingError("name a job folder or a Redis URL with --store")
        return self.with_secrets(str(found))

    def with_secrets(self, address: str) -> str:
        """Add the password to a Redis URL.

        Advice names a Redis without its password, which the project's settings have.
        """
        if "://" not in address or "://" not in (own := self.project_store or ""):
            return address
        from .._stores.redis.client import without_secrets

        return own if address == without_secrets(own) else address

    @property
    def job(self) -> str | None:
        return self.options.job or self.config.redis_prefix

    @contextmanager
    def store(self, address: str | None = None) -> Iterator[Store]:
        with closing(
            look_in(self.with_secrets(address) if address else self.address, self.job)
        ) as store:
            yield store

    def show_table(self, rows: Sequence[Mapping[str, Any]], empty: str) -> None:
        if self.options.json:
            print(json.dumps(rows, indent=2))
            return
        if not rows:
            print(empty, file=sys.stderr)
            return
        if len(rows) > _DRAWN_ROWS:
            for line in (rows[0], *(row.values() for row in rows)):
                print(*map(_cell, line), sep="  ")
            return
        from rich.console import Console

        console = Console(width=None if sys.stdout.isatty() else _ANY_WIDTH)
        with console.capture() as drawn:
            console.print(table_of(rows))
        print(*map(str.rstrip, drawn.get().splitlines()), sep="\n")

    def show_record(self, record: Mapping[str, Any]) -> None:
        if self.options.json:
            print(json.dumps(record))
            return
        width = max(map(len, record)) + 2
        for name, value in record.items():
            if value not in (None, "", []):
                print(f"{name.replace('_', ' ') + ':':{width}}{_cell(value)}")


def table_of(rows: Sequence[Mapping[str, Any]], *, is_cut: bool = False) -> Table:
    """Build a table.

    Text that is too wide wraps, or with `is_cut` ends in an ellipsis. It is never markup.
    """
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for name, value in rows[0].items():
        if isinstance(value, int):
            table.add_column(name, justify="right", no_wrap=True)
        else:
            table.add_column(name, overflow="fold")
    overflow: Any = "ellipsis" if is_cut else None
    for row in rows:
        cells = map(_cell, row.values())
        table.add_row(*(Text(cell, no_wrap=is_cut or None, overflow=overflow) for cell in cells))
    return table


def _cell(value: Any) -> str:
    text = (
        ", ".join(map(str, value))
        if isinstance(value, list)
        else "-"
        if value is None
        else str(value)
    )
    return printable(text)
