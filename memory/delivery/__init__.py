"""What hooks hand to an agent unasked: a briefing, matches for a prompt, and for an action."""
