"""`recollect import`, `index` and `snapshot`: sending files to a Brain."""
