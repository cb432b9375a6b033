"""A Brain's home page, which draws on every app."""
