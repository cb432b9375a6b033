"""The wiki in the portal. `memory/wiki/urls.py` routes these views."""
