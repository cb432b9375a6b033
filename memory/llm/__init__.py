"""Learning and judging with a language model, where a Brain's policy allows it."""
