"""What only a clone can tell: which branches were merged, and where code has moved."""
