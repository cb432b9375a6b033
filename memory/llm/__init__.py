"""Calling a Brain's language model, within its policy and its daily budget."""
