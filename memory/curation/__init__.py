"""Review: what people decide about claims, and what they need to see for that."""
