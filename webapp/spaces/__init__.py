"""Saved spaces and their editor."""
