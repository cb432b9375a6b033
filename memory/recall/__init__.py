"""Indexing, ranking and packing what an agent gets back."""
