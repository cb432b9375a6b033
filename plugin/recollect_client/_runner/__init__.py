"""`recollect runner`: runs the tool calls that must not run on the service."""
