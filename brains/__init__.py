"""Brains, roles, tokens, repositories, tasks and the audit log."""
