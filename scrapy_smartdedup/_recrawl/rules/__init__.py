"""Put rounds and the table of items to work in a crawl."""
