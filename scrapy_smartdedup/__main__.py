"""Run the `smartdedup` command as `python -m scrapy_smartdedup`."""

from ._cli.main import main

raise SystemExit(main())
