"""Campaigns that a TOML file describes, over a sheet of results or a command."""
