"""An invented shop's sessions, to show what a Brain looks like in use."""
