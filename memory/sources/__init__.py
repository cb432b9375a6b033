"""Evidence: imported documents and captured sessions, cut into passages."""
