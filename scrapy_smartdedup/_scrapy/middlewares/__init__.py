"""Take the steps that only a middleware can."""
