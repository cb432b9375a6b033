"""What memory costs and what it is good for: use, feedback, and what nobody needs."""
