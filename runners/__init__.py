"""Paired devices, and the endpoints that their hooks and tool runners call. Internal."""
