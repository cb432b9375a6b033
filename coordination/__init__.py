"""Who works where, and notes between their agents. It only ever advises. Internal."""
