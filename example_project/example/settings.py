import os

BOT_NAME = "example"
SPIDER_MODULES = ["example.spiders"]

ADDONS = {"scrapy_smartdedup.Addon": 100}  # the one line

# With `-s SEARCH_INDEX=pages.sqlite`, the kept pages go into a full-text index.
ITEM_PIPELINES = {"example.pipelines.SearchIndex": 300}

LOG_LEVEL = "INFO"
ROBOTSTXT_OBEY = True

# The example opens no port of its own, and does not download the public suffix list.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")
