"""Images read once, split, and kept decoded."""
