"""Erasing a claim, a source or a string from every table, and again after a restore."""
