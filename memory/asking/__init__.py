"""Answering a question from recall, in a model's checked words where the policy allows."""
