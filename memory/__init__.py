"""Sources, learning, claims and recall. Internal."""
