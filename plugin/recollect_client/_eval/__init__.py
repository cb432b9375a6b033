"""`recollect eval`: score labelled queries against a Brain, at several relevance thresholds."""
