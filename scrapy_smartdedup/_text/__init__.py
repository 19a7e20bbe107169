"""What a page says, apart from its markup and its noise."""
