"""Runs the server on one machine: the data folder, embedded PostgreSQL and `recollect up`."""
