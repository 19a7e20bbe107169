"""Connect the rules to Scrapy: the add-on, the scheduler, and the ways in and out of the queue."""
