"""Put the learner to work in a crawl."""
