"""Pages and edits that agents propose, and that become evidence only once a person accepts."""
