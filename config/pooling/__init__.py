"""A database backend that works behind a pooler, and whose own pool outlives a restart."""
