"""From records to the rows of a Brain: a module for each group of files."""
