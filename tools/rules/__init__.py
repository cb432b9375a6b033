"""Rules that limit the arguments of tools, such as to one project."""
