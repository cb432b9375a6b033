"""Signing in: identity providers, passwords and second factors, on top of django-allauth."""
