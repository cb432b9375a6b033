"""What a Brain captures, how long it keeps it, and what a model may see."""
