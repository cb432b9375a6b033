"""Reading prose, commands and errors by rule. Nothing here imports Django."""
