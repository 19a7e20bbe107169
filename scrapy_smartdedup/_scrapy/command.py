"""Run `scrapy smartdedup ...`"""

import argparse

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from .._cli.main import add_commands, run


class Command(ScrapyCommand):
    requires_crawler_process = False
    default_settings = {"LOG_ENABLED": False}

    def syntax(self) -> str:
        return "COMMAND [options]"

    def short_desc(self) -> str:
        return "Filter URLs, and inspect or steer a scrapy-smartdedup crawl"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_commands(parser, "scrapy smartdedup")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if args:
            raise UsageError(f"unrecognized arguments: {' '.join(args)}")
        self.exitcode = run(opts, self.settings)
