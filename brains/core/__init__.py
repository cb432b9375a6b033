"""The framework that every app builds on: operations, actors, errors, schemas and locks."""
