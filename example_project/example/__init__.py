"""An ordinary Scrapy project, with a small site to try it on."""
