"""Uploaded datasets and their audits."""
