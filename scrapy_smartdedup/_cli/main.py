"""Parse the command line and run a command. Scrapy is imported only inside a Scrapy project."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .._errors import SettingError, StoreError
from .._urls.display import printable
from . import changes, explaining, filtering, jobs, steering, watching
from .context import Commands, Context


def add_commands(parser: argparse.ArgumentParser, program: str) -> None:
    commands = Commands(parser, program)
    for module in (filtering, jobs, watching, changes, steering, explaining):
        module.register(commands)


def run(options: argparse.Namespace, settings: Mapping[Any, Any] | None = None) -> int:
    try:
        status: int | None = options.handler(Context(options, settings))
        sys.stdout.flush()
    except (SettingError, StoreError) as error:
        print(f"smartdedup: {printable(str(error))}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader has all it wants. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        print(f"smartdedup: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status or 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="smartdedup",
        description="Filter URL lists, and inspect or steer a scrapy-smartdedup crawl.",
        epilog="example: smartdedup filter urls.txt > kept.txt",
    )
    add_commands(parser, "smartdedup")
    parser.add_argument("--version", action="store_true", help="print the version")
    words = sys.argv[1:] if arguments is None else [*arguments]
    if words == ["--version"]:
        from importlib.metadata import version

        print(version("scrapy-smartdedup"))
        return 0
    return run(parser.parse_args(words or ["--help"]))
