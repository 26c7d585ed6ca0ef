"""Machines that time models, and the protocol that their agents speak."""
