"""Searches, their candidates, and the executor that advances them."""
