"""`python -m scrapy_smartdedup` is the `smartdedup` command."""

from ._cli.main import main

raise SystemExit(main())
