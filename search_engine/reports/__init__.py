"""Figures and tables shared by the web pages and the HTML report."""
