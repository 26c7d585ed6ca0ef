"""Verified model files and their bundles."""
