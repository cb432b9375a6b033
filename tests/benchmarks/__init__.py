"""Measurements of quality and speed. They run through `make bench`, never in CI."""
