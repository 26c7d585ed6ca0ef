"""Latency-aware architecture search as a plain library."""
