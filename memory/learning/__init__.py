"""Turning sessions and documents into claims: by rule, and with a model where one is set up."""
