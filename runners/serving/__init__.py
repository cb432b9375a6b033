"""What a private runner says to the service. It always calls, and is never called."""
