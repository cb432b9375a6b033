"""The graph is a view of the other tables, so access and erasure need no second copy."""
