"""Provide the `smartdedup` command."""
