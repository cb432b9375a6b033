"""From a file's bytes to its text, and from text to passages."""
