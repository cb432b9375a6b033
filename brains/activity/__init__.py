"""The audit log, as a Brain's managers read it."""
