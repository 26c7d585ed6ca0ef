"""Architectures, measurements and trainings, shared between searches."""
