"""Installs, starts and watches every part of a server."""
