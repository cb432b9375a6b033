"""Turning sessions into claims."""
