"""Calls: what may be called, the checks, the states, and running one on the service."""
