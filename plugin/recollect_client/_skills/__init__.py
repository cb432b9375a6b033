"""The team's skills on this machine: reading bundles to publish, and keeping copies."""
