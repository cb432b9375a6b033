"""The search index, and ranking over it. Start at `ranking.rank`."""
