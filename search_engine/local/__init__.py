"""Runs a search on this machine, with no server."""
