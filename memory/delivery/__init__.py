"""What hooks give an agent unasked. Start at `services`."""
