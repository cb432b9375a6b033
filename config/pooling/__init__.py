"""A database backend whose pool recovers from a restart of PostgreSQL within one request."""
