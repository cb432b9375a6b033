"""Answering a query with ranked claims and passages, packed for an agent."""
