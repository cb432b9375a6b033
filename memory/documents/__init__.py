"""From a file's bytes to its text (`extraction`), and from text to passages (`passages`)."""
