"""Indexed folders and repository snapshots."""
