"""One Brain as a file, and back."""
