"""The search's settings and the state machine that makes its decisions."""
