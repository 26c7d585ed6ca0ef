"""What a latency belongs to, and how samples become one."""
