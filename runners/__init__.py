"""Paired devices: pairing, and the endpoints that the plugin calls. Internal."""
