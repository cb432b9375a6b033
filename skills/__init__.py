"""The skills and shared instructions that a Brain hands to every host. Internal."""
