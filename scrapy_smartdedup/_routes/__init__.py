"""Keep one URL per route and parameter name, in the `smart` and `strict` modes."""
