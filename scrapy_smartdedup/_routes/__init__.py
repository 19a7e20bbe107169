"""One URL per route and parameter name: the `smart` and `strict` modes."""
