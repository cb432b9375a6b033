"""Brains, roles, tokens, repositories, tasks, the audit log and Operation. Internal."""
