"""The `smartdedup` command."""
