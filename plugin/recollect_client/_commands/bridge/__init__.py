"""`recollect mcp`, the bridge between an agent host and its Brain."""
